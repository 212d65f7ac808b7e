package convert

import (
	"path"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/muster/muster/snapshot"
)

// The CSI drivers that have taken over from plugins of Kubernetes, and whose attach limits the
// volumes of those count against.
const (
	ebsDriver      = "ebs.csi.aws.com"
	gceDriver      = "pd.csi.storage.gke.io"
	azureDriver    = "disk.csi.azure.com"
	cinderDriver   = "cinder.csi.openstack.org"
	portworxDriver = "pxd.portworx.com"
)

// driverOf returns the driver that makes the volumes of a class, which may be nil, or "" if none does.
func driverOf(class *storagev1.StorageClass) string {
	if class == nil {
		return ""
	}
	switch class.Provisioner {
	case volume.NotSupportedProvisioner:
		return ""
	case "kubernetes.io/aws-ebs":
		return ebsDriver
	case "kubernetes.io/gce-pd":
		return gceDriver
	case "kubernetes.io/azure-disk":
		return azureDriver
	case "kubernetes.io/cinder":
		return cinderDriver
	case "kubernetes.io/portworx-volume":
		return portworxDriver
	default:
		return class.Provisioner
	}
}

// volumeID is zero for a volume that counts against no limit.
func volumeID(s *corev1.PersistentVolumeSource) snapshot.VolumeID {
	switch {
	case s.CSI != nil:
		return attachedAs(s.CSI.Driver, s.CSI.VolumeHandle)
	case s.Cinder != nil:
		return attachedAs(cinderDriver, s.Cinder.VolumeID)
	default:
		return inlineVolumeID(&corev1.VolumeSource{
			AWSElasticBlockStore: s.AWSElasticBlockStore, GCEPersistentDisk: s.GCEPersistentDisk, AzureDisk: s.AzureDisk, PortworxVolume: s.PortworxVolume,
		})
	}
}

// inlineVolumeID is volumeID for one that a pod describes itself. A CSI volume does not count then.
func inlineVolumeID(s *corev1.VolumeSource) snapshot.VolumeID {
	switch {
	case s.AWSElasticBlockStore != nil:
		_, id := path.Split(s.AWSElasticBlockStore.VolumeID) // it may be aws://<zone>/<id>
		return attachedAs(ebsDriver, id)
	case s.GCEPersistentDisk != nil:
		return attachedAs(gceDriver, s.GCEPersistentDisk.PDName)
	case s.AzureDisk != nil:
		return attachedAs(azureDriver, s.AzureDisk.DataDiskURI)
	case s.Cinder != nil:
		return attachedAs(cinderDriver, s.Cinder.VolumeID)
	case s.PortworxVolume != nil:
		return attachedAs(portworxDriver, s.PortworxVolume.VolumeID)
	default:
		return snapshot.VolumeID{}
	}
}

func attachedAs(driver, handle string) snapshot.VolumeID {
	if handle == "" {
		return snapshot.VolumeID{}
	}
	return snapshot.VolumeID{Driver: driver, Handle: handle}
}
