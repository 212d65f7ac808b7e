// Package plugin runs muster inside kube-scheduler 1.37.
//
// For each PodGroup, muster decides the nodes, the domain, the devices and the victims at once.
// The scheduler then takes the group through its own cycle with each pod held to its planned node,
// so its filters check the plan, and it reserves and binds as it always does. Pods outside a group
// are left alone.
//
// A group falls back to the stock plugins if muster cannot decide it, or if they disagree with muster.
//
// The command in cmd/muster-scheduler is kube-scheduler with [Register]. docs/plugin.md, in the
// repository, has the configuration.
package plugin
