// Package controlplane starts etcd and kube-apiserver on loopback, for end-to-end tests.
package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// binVariable names the folder that has etcd and kube-apiserver.
const binVariable = "MUSTER_TEST_BIN"

// Deadline is for a machine that is very busy: no test takes that long. Tick is the time between polls.
const (
	Deadline = 3 * time.Minute
	Tick     = 50 * time.Millisecond
)

// A Process is a program that a test has started, and that ends with it.
type Process struct {
	Cmd    *exec.Cmd
	Exited chan struct{} // closed then
}

// StartProcess shows the end of its output if the test fails.
func StartProcess(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	p := &Process{cmd, make(chan struct{})}
	go func() { _ = cmd.Wait(); close(p.Exited) }()
	t.Cleanup(func() {
		p.Kill()
		assert.NoError(t, log.Close())
		if output, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("the output of %s ends:\n%s", filepath.Base(cmd.Path), output[max(len(output)-4000, 0):])
		}
	})
	return p
}

// Kill returns once it has exited.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have exited
	<-p.Exited
}

// A ControlPlane is an etcd and a kube-apiserver on loopback, with no controllers.
type ControlPlane struct {
	Address string // of the API server
	Server  *Process

	bin, dir, etcd string
	admin, user    string   // bearer tokens
	flags          []string // further ones of the API server
}

// Start returns one that is ready and ends with the test, which it skips if the programs are not at
// hand. It knows an administrator, and a user of the given name who has no role. Any flags are
// passed to the API server.
func Start(t *testing.T, user string, flags ...string) *ControlPlane {
	t.Helper()
	bin := os.Getenv(binVariable)
	if bin == "" {
		t.Skipf("set %s to a folder with etcd and kube-apiserver, which `micromamba create -p DIR -c conda-forge etcd kubernetes-server` puts in DIR/bin", binVariable)
	}
	addresses := FreeAddresses(t, 3)
	c := &ControlPlane{bin: bin, dir: t.TempDir(), etcd: "http://" + addresses[0], Address: addresses[1], admin: rand.Text(), user: rand.Text(), flags: flags}
	peer := "http://" + addresses[2]
	StartProcess(t, c.command("etcd", "--data-dir", c.path("etcd"), "--unsafe-no-fsync", "--log-level", "warn",
		"--listen-client-urls", c.etcd, "--advertise-client-urls", c.etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(c.path("accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600))
	tokens := fmt.Appendf(nil, "%s,admin,1,system:masters\n%s,%s,2\n", c.admin, c.user, user)
	require.NoError(t, os.WriteFile(c.path("tokens.csv"), tokens, 0o600))
	c.StartServer(t)
	return c
}

// FreeAddresses holds all of them open until it returns, so that they differ.
func FreeAddresses(t *testing.T, n int) (addresses []string) {
	t.Helper()
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func() { assert.NoError(t, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func (c *ControlPlane) path(name string) string { return filepath.Join(c.dir, name) }

// command passes on no environment, which may lead to a real cluster or a proxy.
func (c *ControlPlane) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, name), args...)
	cmd.Env = []string{}
	return cmd
}

// StartServer returns once the API server is ready.
func (c *ControlPlane) StartServer(t *testing.T) {
	t.Helper()
	host, port, err := net.SplitHostPort(c.Address)
	require.NoError(t, err)
	cmd := c.command("kube-apiserver", "--etcd-servers", c.etcd, "--cert-dir", c.dir,
		"--bind-address", host, "--secure-port", port, "--advertise-address", host, "--endpoint-reconciler-type", "none",
		"--token-auth-file", c.path("tokens.csv"), "--authorization-mode", "RBAC",
		"--service-cluster-ip-range", "10.0.0.0/24", "--service-account-issuer", "https://"+c.Address,
		"--service-account-key-file", c.path("accounts.key"), "--service-account-signing-key-file", c.path("accounts.key"),
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition") // both wait for a controller
	cmd.Args = append(cmd.Args, c.flags...)
	c.Server = StartProcess(t, cmd)
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		client, err := kubernetes.NewForConfig(c.Config()) // fails until the certificate is written
		require.NoError(collect, err)
		require.NoError(collect, client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(t.Context()).Error())
	}, Deadline, 4*Tick)
}

// Config is that of an administrator.
func (c *ControlPlane) Config() *rest.Config {
	return &rest.Config{
		Host: "https://" + c.Address, BearerToken: c.admin, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAFile: c.path("apiserver.crt")},
	}
}
