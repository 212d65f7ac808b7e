package queues

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A ClusterQueue is Kueue's, in v1beta1 or v1beta2. Like the types below, it has only the fields that are read.
type ClusterQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		shareSpec `json:",inline"`

		CohortName        string                `json:"cohortName"`
		Cohort            string                `json:"cohort"` // v1beta1
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
		QueueingStrategy  string                `json:"queueingStrategy"`
		StopPolicy        string                `json:"stopPolicy"`
		Preemption        preemptionSpec        `json:"preemption"`
		FlavorFungibility fungibilitySpec       `json:"flavorFungibility"`

		AdmissionChecks         []string        `json:"admissionChecks"`
		AdmissionChecksStrategy json.RawMessage `json:"admissionChecksStrategy"`
		ConcurrentAdmission     json.RawMessage `json:"concurrentAdmissionPolicy"`
		AdmissionScope          struct {
			Mode string `json:"admissionMode"`
		} `json:"admissionScope"`
	} `json:"spec"`
}

// A shareSpec is what a ClusterQueue and a Cohort have alike.
type shareSpec struct {
	ResourceGroups []resourceGroup `json:"resourceGroups"`
	FairSharing    struct {
		Weight *resource.Quantity `json:"weight"`
	} `json:"fairSharing"`
}

type resourceGroup struct {
	CoveredResources []corev1.ResourceName `json:"coveredResources"`
	Flavors          []flavorQuotas        `json:"flavors"`
}

type flavorQuotas struct {
	Name      string `json:"name"`
	Resources []struct {
		Name           corev1.ResourceName `json:"name"`
		NominalQuota   *resource.Quantity  `json:"nominalQuota"`
		BorrowingLimit *resource.Quantity  `json:"borrowingLimit"`
		LendingLimit   *resource.Quantity  `json:"lendingLimit"`
	} `json:"resources"`
}

type preemptionSpec struct {
	WithinClusterQueue  string `json:"withinClusterQueue"`
	ReclaimWithinCohort string `json:"reclaimWithinCohort"`
	BorrowWithinCohort  struct {
		Policy               string `json:"policy"`
		MaxPriorityThreshold *int32 `json:"maxPriorityThreshold"`
	} `json:"borrowWithinCohort"`
}

type fungibilitySpec struct {
	WhenCanBorrow  string `json:"whenCanBorrow"`
	WhenCanPreempt string `json:"whenCanPreempt"`
	Preference     string `json:"preference"`
}

// A Cohort is Kueue's.
type Cohort struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		shareSpec `json:",inline"`

		ParentName string `json:"parentName"`
		Parent     string `json:"parent"` // v1alpha1
	} `json:"spec"`
}

// A LocalQueue is Kueue's.
type LocalQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ClusterQueue string `json:"clusterQueue"`
		StopPolicy   string `json:"stopPolicy"`
	} `json:"spec"`
}

// A ResourceFlavor is Kueue's.
type ResourceFlavor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		NodeLabels   map[string]string   `json:"nodeLabels"`
		NodeTaints   []corev1.Taint      `json:"nodeTaints"`
		Tolerations  []corev1.Toleration `json:"tolerations"`
		TopologyName string              `json:"topologyName"`
	} `json:"spec"`
}

// A WorkloadPriorityClass is Kueue's.
type WorkloadPriorityClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Value int32 `json:"value"`
}

// A Configuration is that of Kueue's manager, which a cluster keeps in a ConfigMap.
type Configuration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	FairSharing *struct {
		Enable     bool     `json:"enable"` // v1beta1
		Strategies []string `json:"preemptionStrategies"`
	} `json:"fairSharing"`
	AdmissionFairSharing json.RawMessage `json:"admissionFairSharing"`
	Resources            struct {
		Excluded        []string          `json:"excludeResourcePrefixes"`
		Transformations []json.RawMessage `json:"transformations"`
		DeviceClasses   []json.RawMessage `json:"deviceClassMappings"`
	} `json:"resources"`
}

// GetName gives a name to the one kind that has none.
func (c *Configuration) GetName() string { return "kueue" }
