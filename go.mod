module github.com/muster/muster

go 1.23

require (
	github.com/google/btree v1.1.3
	github.com/stretchr/testify v1.11.1
)
