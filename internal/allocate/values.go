package allocate

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/snapshot"
)

// A valueReader reads some attributes and capacities of the devices of a pool, and writes
// what it finds as a key. Nodes of one make give one key, so whatever follows from the
// values is worked out once for all of them.
//
// The first decision on a snapshot spends most of its time here, waiting for the maps of
// devices to come from memory. So each level of them is read for all devices in a
// short loop of its own, in which the waits overlap. The first-ns of BenchmarkDevices shows the gain.
type valueReader struct {
	attributes, capacities []valueName
	driver                 string // that the names are resolved for

	rows []valueRow // of the latest pool
	key  key
}

// A valueName is "domain/id", or a bare id in the driver's domain. A device has it under
// full, or else under bare if that is set.
type valueName struct{ name, full, bare string }

type valueRow struct {
	device *snapshot.Device
	// changed is set if some value differs from that of the row before.
	changed bool
	// The rest is of the latest name.
	found     bool
	attribute snapshot.Attribute
	capacity  snapshot.Quantity
}

func valueNames(names ...string) []valueName {
	all := make([]valueName, len(names))
	for i, name := range names {
		all[i].name = name
	}
	return all
}

func resolve(names []valueName, driver string) {
	for i := range names {
		n := &names[i]
		n.full, n.bare = n.name, ""
		if !strings.Contains(n.name, "/") {
			n.full = driver + "/" + n.name
		}
		if id, own := strings.CutPrefix(n.full, driver+"/"); own {
			n.bare = id
		}
	}
}

// read fills the rows for some devices of a pool. The key, which
// is valid until the next call, is equal only if all values are, row by row.
func (r *valueReader) read(pool *poolState, among set) key {
	if pool.Driver != r.driver {
		r.driver = pool.Driver
		resolve(r.attributes, r.driver)
		resolve(r.capacities, r.driver)
	}
	n := among.Len()
	rows := slices.Grow(r.rows[:0], n)[:0]
	for i := range among.All() {
		rows = rows[:len(rows)+1]
		row := &rows[len(rows)-1]
		row.device, row.changed = pool.Devices[i].Source, false
	}
	r.rows, r.key = rows, r.key[:0].number(n)
	for i := range r.attributes {
		r.readAttribute(&r.attributes[i])
	}
	for i := range r.capacities {
		r.readCapacity(&r.capacities[i])
	}
	return r.key
}

func (r *valueReader) readAttribute(name *valueName) {
	rows, text := r.rows, r.key
	for i := range rows {
		rows[i].found = len(rows[i].device.Attributes) > 0 // only to fetch the map
	}
	for i := range rows {
		rows[i].attribute, rows[i].found = rows[i].device.Attributes[name.full]
	}
	for i := 0; name.bare != "" && i < len(rows); i++ {
		if !rows[i].found {
			rows[i].attribute, rows[i].found = rows[i].device.Attributes[name.bare]
		}
	}
	for i := range rows {
		row := &rows[i]
		if i > 0 && row.found == rows[i-1].found && sameAttribute(row.attribute, rows[i-1].attribute) {
			continue
		}
		row.changed = true
		text = append(text.number(i).flag(row.found).flag(row.attribute.List), byte(row.attribute.Type)).number(len(row.attribute.Values))
		for _, value := range row.attribute.Values {
			text = text.text(value)
		}
	}
	r.key = text.number(-1)
}

func (r *valueReader) readCapacity(name *valueName) {
	rows, text := r.rows, r.key
	for i := range rows {
		rows[i].found = len(rows[i].device.Capacity) > 0 // only to fetch the map
	}
	for i := range rows {
		capacity, found := rows[i].device.Capacity[name.full]
		rows[i].capacity, rows[i].found = capacity.Value, found
	}
	for i := 0; name.bare != "" && i < len(rows); i++ {
		if !rows[i].found {
			capacity, found := rows[i].device.Capacity[name.bare]
			rows[i].capacity, rows[i].found = capacity.Value, found
		}
	}
	for i := range rows {
		if row := &rows[i]; i == 0 || row.found != rows[i-1].found || row.capacity != rows[i-1].capacity {
			row.changed = true
			text = text.number(i).flag(row.found).amounts(int64(row.capacity))
		}
	}
	r.key = text.number(-1)
}

func sameAttribute(x, y snapshot.Attribute) bool {
	return x.Type == y.Type && x.List == y.List && slices.Equal(x.Values, y.Values)
}

// An attribute is one that a constraint or the preference reads.
type attribute struct {
	name    string
	reader  valueReader
	columns map[string]*inventory.Column // by Key, so that pools which agree share one
}

func newAttribute(name string) *attribute {
	return &attribute{name: name, reader: valueReader{attributes: valueNames(name)}}
}

// of returns the column of a pool. Each device's values are in order and have their
// type in front, so two are equal only if they match.
func (a *attribute) of(pool *poolState) *inventory.Column {
	return pool.Column(a.name, func() *inventory.Column {
		id := a.reader.read(pool, pool.All)
		column := a.columns[string(id)]
		if column == nil {
			column = &inventory.Column{Key: string(id), Values: typedValues(a.reader.rows)}
			a.columns = put(a.columns, column.Key, column)
		}
		return column
	})
}

func typedValues(rows []valueRow) [][]string {
	if !slices.ContainsFunc(rows, func(row valueRow) bool { return len(row.attribute.Values) > 0 }) {
		return nil
	}
	values := make([][]string, len(rows))
	for i, row := range rows {
		if !row.changed {
			values[i] = values[i-1]
			continue
		}
		for _, value := range row.attribute.Values {
			values[i] = append(values[i], string('0'+rune(row.attribute.Type))+value)
		}
		slices.Sort(values[i])
		values[i] = slices.Compact(values[i])
	}
	return values
}
