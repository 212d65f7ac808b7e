package ledger

// Devices names the column with each node's number of own devices that can still
// be allocated. It counts as an accelerator, so that Room ranks nodes by it. No
// node or pod may name it.
const Devices = "\x00devices"

// SetDevices sets the Devices column of a present node. SetNode clears it.
func (t *Table) SetDevices(slot Slot, free int) {
	t.history.add(DevicesChanged, slot)
	if t.Resource(Devices).Free(slot) == int64(free) {
		return // a cluster without devices never gets the column
	}
	r := t.writable(Devices)
	r.accounts.Ref(t.owner, int(slot)).allocatable = int64(free)
	t.refresh(r, slot, t.rows.Get(int(slot)).labels)
	t.rerank(slot)
}
