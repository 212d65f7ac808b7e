package kinds

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/kube/internal/object"
)

func notePool(l *Loader, f *object.Findings, slice *resourcev1.ResourceSlice) {
	l.Catalog.Inventory.NotePool(f, slice)
}

func addSlice(l *Loader, f *object.Findings, slice *resourcev1.ResourceSlice) {
	l.addEntry(f.Source, l.Catalog.Inventory.AddSlice(f, slice))
}

func addDeviceClass(l *Loader, f *object.Findings, class *resourcev1.DeviceClass) {
	l.addEntry(f.Source, l.Catalog.Inventory.AddClass(f, class))
}

func addClaim(l *Loader, f *object.Findings, claim *resourcev1.ResourceClaim) {
	l.addEntry(f.Source, l.Catalog.Inventory.AddClaim(f, claim))
}
