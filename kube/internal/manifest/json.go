package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
)

// A Span is a JSON value that is left where it stands in the text being decoded.
// Unlike a [json.RawMessage] it is no copy, which for a List would be one of the
// whole file. It is valid for as long as that text is.
type Span []byte

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Span) UnmarshalJSON(value []byte) error {
	*s = value
	return nil
}

// jsonDocuments returns the values of data, which share its memory.
func jsonDocuments(data []byte) (documents []json.RawMessage, err error) {
	// A decoder would copy the one value of most files into a buffer of its own.
	var whole Span
	if json.Unmarshal(data, &whole) == nil {
		return []json.RawMessage{json.RawMessage(whole)}, nil
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); len(documents) <= MaxObjects; {
		document, err := next(decoder, data)
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return nil, errTooManyDocuments
}

// Items yields the items of a valid JSON list, which share its memory.
func Items(list []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		decoder := json.NewDecoder(bytes.NewReader(list))
		_, _ = decoder.Token() // the opening bracket
		for i := 0; decoder.More(); i++ {
			if item, err := next(decoder, list); err != nil || !yield(i, item) {
				return
			}
		}
	}
}

// next returns the part of data that is the next value of a decoder of data.
func next(decoder *json.Decoder, data []byte) ([]byte, error) {
	var buffered Span // the decoder reuses its memory, so only the length is of use
	if err := decoder.Decode(&buffered); err != nil {
		return nil, err
	}
	end := int(decoder.InputOffset())
	return data[end-len(buffered) : end : end], nil
}
