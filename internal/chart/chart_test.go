package chart

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type picture struct {
	Texts []string `xml:"g>text"`
	Lines []struct {
		Points string `xml:"points,attr"`
	} `xml:"g>polyline"`
}

func draw(t *testing.T, charts ...Chart) (p picture) {
	t.Helper()
	svg := SVG(charts...)
	assert.NotRegexp(t, "NaN|Inf", svg)
	require.NoError(t, xml.Unmarshal([]byte(svg), &p))
	return p
}

func TestPointsAreScaledToThePlot(t *testing.T) {
	line := []Series{{"line", []Point{{0, 10}, {2, 100}, {8, 1000}}}}
	p := draw(t, Chart{Series: line}, Chart{Series: line, LogY: true})
	require.Len(t, p.Lines, 2)
	assert.Equal(t, "70.0,376.7 207.5,347.0 620.0,50.0", p.Lines[0].Points)
	assert.Equal(t, "70.0,380.0 207.5,215.0 620.0,50.0", p.Lines[1].Points)
}

func TestAnAxisNeedsNoRange(t *testing.T) {
	for _, logY := range []bool{false, true} {
		assert.Contains(t, draw(t, Chart{LogY: logY}).Texts, "0")
		assert.Contains(t, draw(t, Chart{LogY: logY, Series: []Series{{"dot", []Point{{1, 10}}}}}).Texts, "10")
	}
}

func TestTextStaysText(t *testing.T) {
	const name = "<b>\"R&D\"\x00\x1b[2J\xff]]>"
	p := draw(t, Chart{Title: name, XLabel: name, YLabel: name, Series: []Series{{name, []Point{{1, 5}}}}})
	assert.Contains(t, p.Texts, "<b>\"R&D\"\ufffd\ufffd[2J\ufffd]]>")
}
