package ooxml

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"iter"
	"strings"

	"toolrail/tool"
)

const (
	maxDepth = 256
	maxNodes = 2_000_000
)

// A Node is an element, with its place in the part, so that an edit can leave
// every other byte alone. Its methods take a nil node as an empty one.
type Node struct {
	Prefix, Name string
	Attrs        []xml.Attr
	Children     []*Node
	// Text is the element's own characters.
	Text string
	// The element is [Start, End), and what is between its tags [Inner, Close).
	Start, Inner, Close, End int
}

// Parse returns a nameless node that holds a part's root element.
func Parse(part []byte) (*Node, error) {
	dec, open := xml.NewDecoder(bytes.NewReader(part)), []*Node{{}}
	var text []byte // Of the innermost element, until its first child or its end.
	for count := 0; ; {
		at, top := int(dec.InputOffset()), open[len(open)-1]
		token, err := dec.RawToken()
		if errors.Is(err, io.EOF) && len(open) == 1 {
			return top, nil
		} else if err != nil {
			return nil, Damaged(err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			top.Text, text = top.Text+string(text), text[:0]
			n := &Node{Prefix: t.Name.Space, Name: t.Name.Local, Attrs: t.Attr, Start: at, Inner: int(dec.InputOffset())}
			top.Children, open = append(top.Children, n), append(open, n)
			if count++; count > maxNodes || len(open) > maxDepth {
				return nil, tool.Errorf(tool.CodeTooLarge, "the file has a part of more than %d elements, or %d deep", maxNodes, maxDepth)
			}
		case xml.EndElement:
			if t.Name.Local != top.Name {
				return nil, Damaged(errors.New("its tags do not match"))
			}
			top.Text, text = top.Text+string(text), text[:0]
			top.Close, top.End, open = at, int(dec.InputOffset()), open[:len(open)-1]
		case xml.CharData:
			if len(top.Children) == 0 {
				text = append(text, t...)
			}
		}
	}
}

// Attr returns the last attribute of a name, whatever its prefix.
func (n *Node) Attr(name string) (value string) {
	if n != nil {
		for _, a := range n.Attrs {
			if a.Name.Local == name {
				value = a.Value
			}
		}
	}
	return value
}

// Child follows a path of names, taking the first child of each.
func (n *Node) Child(names ...string) *Node {
	if n == nil || len(names) == 0 {
		return n
	}
	for _, c := range n.Children {
		if c.Name == names[0] {
			return c.Child(names[1:]...)
		}
	}
	return nil
}

// All yields the outermost descendants that have one of some names. It leaves
// out what is deleted by a tracked change, and what only repeats a sibling.
func (n *Node) All(names ...string) iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.each(names, yield) }
}

func (n *Node) each(names []string, yield func(*Node) bool) bool {
	if n == nil {
		return true
	}
children:
	for _, c := range n.Children {
		for _, name := range names {
			if c.Name == name {
				if !yield(c) {
					return false
				}
				continue children
			}
		}
		switch c.Name {
		case "del", "moveFrom", "Fallback", "rt", "pPr", "rPr":
		default:
			if !c.each(names, yield) {
				return false
			}
		}
	}
	return true
}

// Characters returns the text of a paragraph or a run, in a document or a slide.
func (n *Node) Characters() string {
	var s strings.Builder
	for c := range n.All("t", "tab", "br", "cr", "noBreakHyphen", "txbxContent") {
		s.WriteString(c.Own())
	}
	return s.String()
}

// Own returns the characters that one child of a run stands for.
func (n *Node) Own() string {
	switch n.Name {
	case "t":
		return n.Text
	case "tab":
		return "\t"
	case "br", "cr":
		return "\n"
	case "noBreakHyphen":
		return "-"
	}
	return ""
}

// Escape makes text safe in an element or an attribute.
func Escape(s string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(s)) // A builder takes every write.
	return out.String()
}

// Run returns a run of a document that holds some text, under properties that are XML.
func Run(properties, text string) string {
	const open = `<w:t xml:space="preserve">`
	body := strings.NewReplacer("&#xD;", "", "&#xA;", "</w:t><w:br/>"+open, "&#x9;", "</w:t><w:tab/>"+open).Replace(Escape(text))
	return "<w:r>" + properties + open + body + "</w:t></w:r>"
}
