package main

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

// The deadline is for a machine that is very busy. No test takes that long.
const (
	deadline = 3 * time.Minute
	tick     = 50 * time.Millisecond
)

// A process is a program that a test has started, and that ends with it.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	p := &process{cmd, make(chan struct{})}
	go func() { _ = cmd.Wait(); close(p.exited) }()
	t.Cleanup(func() {
		p.kill()
		assert.NoError(t, log.Close())
		if output, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("the output of %s ends:\n%s", filepath.Base(cmd.Path), output[max(len(output)-4000, 0):])
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// A controlPlane is an etcd and a kube-apiserver on loopback, with no controllers.
type controlPlane struct {
	bin, dir         string
	etcd, address    string
	admin, scheduler string // bearer tokens
	server           *process
}

func startControlPlane(t *testing.T) *controlPlane {
	t.Helper()
	bin := os.Getenv(binVariable)
	if bin == "" {
		t.Skipf("set %s to a folder with etcd and kube-apiserver, which `micromamba create -p DIR -c conda-forge etcd kubernetes-server` puts in DIR/bin", binVariable)
	}
	addresses := freeAddresses(t, 3)
	c := &controlPlane{bin: bin, dir: t.TempDir(), etcd: "http://" + addresses[0], address: addresses[1], admin: rand.Text(), scheduler: rand.Text()}
	peer := "http://" + addresses[2]
	start(t, c.command("etcd", "--data-dir", c.path("etcd"), "--unsafe-no-fsync", "--log-level", "warn",
		"--listen-client-urls", c.etcd, "--advertise-client-urls", c.etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(c.path("accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600))
	tokens := fmt.Appendf(nil, "%s,admin,1,system:masters\n%s,system:serviceaccount:kube-system:muster,2\n", c.admin, c.scheduler)
	require.NoError(t, os.WriteFile(c.path("tokens.csv"), tokens, 0o600))
	c.startServer(t)
	return c
}

// freeAddresses holds all of them open until it returns, so that they differ.
func freeAddresses(t *testing.T, n int) (addresses []string) {
	t.Helper()
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func() { assert.NoError(t, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func (c *controlPlane) path(name string) string { return filepath.Join(c.dir, name) }

// command passes on no environment, which may lead to a real cluster or a proxy.
func (c *controlPlane) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, name), args...)
	cmd.Env = []string{}
	return cmd
}

// startServer returns once the API server is ready.
func (c *controlPlane) startServer(t *testing.T) {
	t.Helper()
	host, port, err := net.SplitHostPort(c.address)
	require.NoError(t, err)
	c.server = start(t, c.command("kube-apiserver", "--etcd-servers", c.etcd, "--cert-dir", c.dir,
		"--bind-address", host, "--secure-port", port, "--advertise-address", host, "--endpoint-reconciler-type", "none",
		"--token-auth-file", c.path("tokens.csv"), "--authorization-mode", "RBAC",
		"--service-cluster-ip-range", "10.0.0.0/24", "--service-account-issuer", "https://"+c.address,
		"--service-account-key-file", c.path("accounts.key"), "--service-account-signing-key-file", c.path("accounts.key"),
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition")) // both wait for a controller
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		client, err := kubernetes.NewForConfig(c.config()) // fails until the certificate is written
		require.NoError(collect, err)
		require.NoError(collect, client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(t.Context()).Error())
	}, deadline, 4*tick)
}

// config is that of an administrator.
func (c *controlPlane) config() *rest.Config {
	return &rest.Config{
		Host: "https://" + c.address, BearerToken: c.admin, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAFile: c.path("apiserver.crt")},
	}
}
