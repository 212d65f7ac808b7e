package ledger

// Devices names the column with each node's number of own devices that can still
// be allocated. It counts as an accelerator, so that Room ranks nodes by it. No
// node or pod may name it.
const Devices = "\x00devices"

// SetDevices sets the Devices column of a present node. SetNode clears it.
func (w Writer[N, P]) SetDevices(slot Slot, free int) {
	w.history.add(DevicesChanged, slot)
	if w.Resource(Devices).Free(slot) == int64(free) {
		return // a cluster without devices never gets the column
	}
	w.offer(w.writable(w.owner, Devices), slot, int64(free))
	w.rerank(slot)
}
