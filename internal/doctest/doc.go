// Package doctest has only tests. They hold the docs to the code: every Go or YAML
// snippet is an excerpt of a file that is compiled or run, and every link leads
// somewhere. The snippets that have no other home are here.
package doctest
