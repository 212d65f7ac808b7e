// Package problem compiles a group and a snapshot into the form that searches
// work on.
//
// It does so in two stages. [Prepare] reads the group alone: it merges pods into
// shapes and builds the tree of quorums. [Group.Compile] adds a snapshot: it
// turns each shape's rules into tests of dense columns, and returns a [Problem]
// on which pods can be placed tentatively and taken back.
//
// Every rule of placement is a row of the table in rules.go and a file rule_*.go. A rule
// compiles to forms that the searches know: a test of a node, an [Exclusion], an
// [Affinity], a [Spread], a [Limit] or a preference. Affinity and anti-affinity that give sets
// of pods a domain each are read together, as an [ExclusiveSet] and its [Exclusivity].
package problem
