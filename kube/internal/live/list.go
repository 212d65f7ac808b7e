package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/muster/muster/kube/internal/manifest"
)

const (
	pageSize = 500 // as in kubectl
	// maxAttempts bounds the readings of one list. A server keeps one for about five minutes.
	maxAttempts = 3
)

// readList reads all pages of a resource as one stream. If the server forgets the list
// before its last page, it begins again, so that the objects are all of one moment.
func readList(ctx context.Context, client rest.Interface, r resource, read ReadFunc) error {
	for attempt := 1; ; attempt++ {
		err := readPages(ctx, client, r, read)
		switch {
		case !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err):
			return err
		case attempt == maxAttempts:
			return fmt.Errorf("the list expired %d times before its last page: %w", maxAttempts, err)
		}
	}
}

// readPages holds no page in memory: the text goes to read as it arrives.
func readPages(ctx context.Context, client rest.Interface, r resource, read ReadFunc) error {
	pages, sink := io.Pipe()
	fetched := make(chan error)
	go func() {
		err := copyPages(ctx, sink, client, r)
		sink.CloseWithError(err)
		fetched <- err
	}()
	readErr := read("the cluster's "+r.String(), pages)
	pages.CloseWithError(io.ErrClosedPipe)
	if err := <-fetched; err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return err // read could only repeat it
	}
	return readErr
}

func copyPages(ctx context.Context, w io.Writer, client rest.Interface, r resource) error {
	for token := ""; ; {
		request := client.Get().AbsPath(r.path()).SetHeader("Accept", "application/json").Param("limit", strconv.Itoa(pageSize))
		if token != "" {
			request.Param("continue", token)
		}
		body, err := request.Stream(ctx)
		if err != nil {
			return err
		}
		token, err = continueToken(io.TeeReader(body, w))
		err = errors.Join(err, body.Close())
		if err != nil || token == "" {
			return err
		}
	}
}

// continueToken reads a page to its end, since that of a custom resource has its metadata last.
func continueToken(page io.Reader) (string, error) {
	var list struct {
		Metadata struct {
			Continue string `json:"continue"`
		} `json:"metadata"`
	}
	// Unlike encoding/json, this decoder passes over the items without holding them.
	err := json.UnmarshalRead(page, &list, manifest.Lenient...)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("the server's answer is not JSON: %w", syntax.Err)
	}
	return list.Metadata.Continue, err
}
