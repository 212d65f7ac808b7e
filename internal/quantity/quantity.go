// Package quantity writes amounts of resources for people.
package quantity

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/snapshot"
)

// String writes an amount as a Kubernetes manifest would. The resource may have the prefix
// "limits.", as in a ResourceQuota.
func String(resource string, amount int64) string {
	resource = strings.TrimPrefix(resource, "limits.")
	if resource == snapshot.CPU {
		if amount%1000 != 0 {
			return fmt.Sprintf("%dm", amount)
		}
		return strconv.FormatInt(amount/1000, 10)
	}
	var suffix string
	if resource == snapshot.Memory {
		for _, larger := range []string{"Ki", "Mi", "Gi"} {
			if amount == 0 || amount%1024 != 0 {
				break
			}
			amount, suffix = amount/1024, larger
		}
	}
	return strconv.FormatInt(amount, 10) + suffix
}
