package allocate

import (
	"slices"

	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/snapshot"
)

// An attributeReader finds what the devices of a pool have for an attribute. Nodes of
// one make agree in that, and their pools then share one column.
type attributeReader struct {
	columns map[string]*inventory.Column // by Key
	lookup  lookup[snapshot.Attribute]
	devices []*snapshot.Device // scratch
	key     key
}

// of returns the column of an attribute. Each device's values are in order and have
// their type in front, so two are equal only if they match.
func (r *attributeReader) of(pool *stock, attribute string) *inventory.Column {
	return pool.Column(attribute, func() *inventory.Column { return r.read(pool, attribute) })
}

func (r *attributeReader) read(pool *stock, attribute string) *inventory.Column {
	if r.lookup.name != attribute {
		r.lookup.name, r.lookup.driver = attribute, ""
	}
	r.devices, r.key = r.devices[:0], r.key[:0]
	for i := range pool.Devices {
		r.devices = append(r.devices, pool.Devices[i].Source)
	}
	r.lookup.run(pool.Driver, r.devices, attributesOf)
	for i := range r.lookup.results {
		found := &r.lookup.results[i].value
		for _, value := range found.Values {
			r.key = append(r.key.number(i), byte(found.Type)).text(value)
		}
	}
	if len(r.key) > 0 {
		r.key = r.key.number(len(pool.Devices))
	}
	column := r.columns[string(r.key)]
	if column == nil {
		column = &inventory.Column{Key: string(r.key)}
		for i := 0; len(r.key) > 0 && i < len(r.devices); i++ {
			column.Values = append(column.Values, typedValues(r.lookup.results[i].value))
		}
		r.columns = put(r.columns, column.Key, column)
	}
	return column
}

func typedValues(a snapshot.Attribute) (typed []string) {
	for _, value := range a.Values {
		typed = append(typed, string('0'+rune(a.Type))+value)
	}
	slices.Sort(typed)
	return slices.Compact(typed)
}
