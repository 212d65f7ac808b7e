package convert

import (
	"math"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

func (c *podConverter) convertPorts() {
	for field, container := range containers(&c.pod.Spec) {
		if endsEarly(field, container) {
			continue
		}
		for i, port := range container.Ports {
			number := port.HostPort
			if number == 0 && c.pod.Spec.HostNetwork {
				number = port.ContainerPort
			}
			if number < 0 || number > math.MaxUint16 {
				c.Failf(object.Item(field+".ports", i), "%d is not a port", number)
			} else if number > 0 {
				converted := snapshot.HostPort{Port: uint16(number), Protocol: string(port.Protocol), IP: port.HostIP}
				c.constraints.HostPorts = append(c.constraints.HostPorts, converted)
			}
		}
	}
}
