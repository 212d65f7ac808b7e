package controlplane

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"

	"github.com/muster/muster/kube/internal/manifest"
)

// Parse returns the objects of some YAML texts.
func Parse(t *testing.T, manifests ...string) (objects []*unstructured.Unstructured) {
	t.Helper()
	documents, err := manifest.Documents(strings.NewReader(strings.Join(manifests, "\n---\n")))
	require.NoError(t, err)
	for _, document := range documents {
		object := new(unstructured.Unstructured)
		require.NoError(t, object.UnmarshalJSON(document))
		objects = append(objects, object)
	}
	return objects
}

// Create creates the objects of some YAML texts as the administrator.
func (c *ControlPlane) Create(t *testing.T, manifests ...string) {
	t.Helper()
	client := dynamic.NewForConfigOrDie(c.Config())
	for _, object := range Parse(t, manifests...) {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		// Admission reads caches, which may not yet have what the object refers to.
		require.NoError(t, retry.OnError(wait.Backoff{Duration: Tick, Steps: int(Deadline / Tick)}, apierrors.IsForbidden, func() error {
			_, err := client.Resource(resource).Namespace(object.GetNamespace()).Create(t.Context(), object, metav1.CreateOptions{FieldValidation: "Strict"})
			return err
		}))
	}
}

// Kubeconfig returns the path of one for the user.
func (c *ControlPlane) Kubeconfig(t *testing.T) string {
	t.Helper()
	return writeKubeconfig(t, c.cluster(), c.user)
}

func (c *ControlPlane) cluster() *clientcmdapi.Cluster {
	return &clientcmdapi.Cluster{Server: c.Config().Host, CertificateAuthority: c.Config().CAFile}
}

// StartControllers runs those of kube-controller-manager that a list names, such as "job,statefulset".
func (c *ControlPlane) StartControllers(t *testing.T, names string) {
	t.Helper()
	StartProcess(t, c.command("kube-controller-manager", "--kubeconfig", writeKubeconfig(t, c.cluster(), c.admin),
		"--controllers", names, "--leader-elect=false", "--secure-port", "0"))
}

// KubeconfigBehind is Kubeconfig for a proxy that shows each request to intercept, which
// reports whether it has dealt with it. The others go to the API server.
func (c *ControlPlane) KubeconfigBehind(t *testing.T, intercept func(http.ResponseWriter, *http.Request) bool) string {
	t.Helper()
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config()))
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.Address})
	proxy.Transport = transport
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return writeKubeconfig(t, &clientcmdapi.Cluster{Server: server.URL, CertificateAuthorityData: authority}, c.user)
}

func writeKubeconfig(t *testing.T, server *clientcmdapi.Cluster, token string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path))
	return path
}
