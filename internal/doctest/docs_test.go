package doctest_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var repository = os.DirFS("../..")

// files returns the text of each file with an extension, by its path.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != extension {
			return err
		}
		data, err := fs.ReadFile(repository, name)
		texts[name] = string(data)
		return err
	}))
	return texts
}

// needCheckout skips a test in a module zip, which lacks the other modules.
func needCheckout(t *testing.T) {
	t.Helper()
	if _, err := fs.Stat(repository, "kube/go.mod"); err != nil {
		t.Skip("needs the whole repository")
	}
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestSnippetsAreExcerpts(t *testing.T) {
	needCheckout(t)
	for _, language := range []string{"go", "yaml"} {
		var sources []string
		for _, text := range files(t, "."+language) {
			sources = append(sources, words(text))
		}
		fence, snippets := regexp.MustCompile("(?s)```"+language+"\r?\n(.*?)```"), 0
		for name, page := range files(t, ".md") {
			for _, match := range fence.FindAllStringSubmatch(page, -1) {
				snippets++
				found := slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, words(match[1])) })
				assert.True(t, found, "%s has a snippet that is in no .%s file:\n%s", name, language, match[1])
			}
		}
		assert.Positive(t, snippets)
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	needCheckout(t)
	link, pages := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), files(t, ".md")
	for name, page := range pages {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			target := name
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
			}
			_, err := fs.Stat(repository, target)
			require.NoError(t, err, name)
			if anchor := match[2]; anchor != "" {
				assert.Contains(t, anchors(pages[target]), anchor, "%s links to %s", name, target)
			}
		}
	}
}

// anchors returns those that GitHub gives to the headings of a page.
func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}
