package tiny

// A Kind is a set of features with a name.
type Kind struct {
	Name     string
	Features Features
}

// Kinds returns those that seeded tests go through. A rule shows its faults best
// with little else going on, and then again beside everything.
func Kinds() []Kind {
	return []Kind{
		{"mixed", Selectors},
		{"elastic mixed", Elastic | Selectors | Required | Bound},
		{"neighbours", Neighbours},
		{"elastic neighbours", Elastic | Neighbours | Selectors | Nominated | Preferences},
		{"subgroups", Elastic | Subgroups | Required},
		{"segments", Elastic | Segments | Required},
		{"preferred", Elastic | Preferred | Required | Bound},
		{"preferred tree", Elastic | Preferred | Subgroups | Segments},
		{"limits", Elastic | Limits | Required},
		{"repair", Elastic | Bound | Segments | Subgroups | Required | Gates},
		{"devices", Devices},
		{"elastic devices", Devices | Elastic | Required | Subgroups},
		{"exclusive", Exclusive | Selectors},
		{"exclusive tree", Exclusive | Subgroups | Segments | Required | Preferred},
		{"exclusive with neighbours", Exclusive | Neighbours | Elastic | Subgroups | Bound | Nominated | Gates},
		{"all but devices", Devices - 1},
		{"volumes", Volumes},
		{"elastic volumes", Volumes | Elastic | Required | Subgroups | Nominated},
		{"all but volumes", Victims - 1},
		{"everything", Volumes | (Victims - 1)},
	}
}
