package document

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"toolrail/internal/document/ooxml"
)

// A wordReader writes out a DOCX file as it reads with every tracked change accepted.
type wordReader struct {
	ctx    context.Context
	out    strings.Builder
	plain  bool
	styles map[string]*ooxml.Node
	// lists holds each list's definition, and counts how far its levels have come.
	lists  map[string]*ooxml.Node
	counts map[string]*[9]int
}

func readDOCX(ctx context.Context, p *ooxml.Package, view View) (string, error) {
	w := &wordReader{ctx: ctx, plain: view == Plain, styles: map[string]*ooxml.Node{}, lists: map[string]*ooxml.Node{}, counts: map[string]*[9]int{}}
	links, err := p.Links(p.Main)
	styles, err1 := p.Tree(links.First("styles"))
	numbering, err2 := p.Tree(links.First("numbering"))
	main, err3 := p.Tree(p.Main)
	if err := cmp.Or(err, err1, err2, err3); err != nil {
		return "", err
	}
	for s := range styles.All("style") {
		w.styles[s.Attr("styleId")] = s
	}
	abstract := map[string]*ooxml.Node{}
	for n := range numbering.All("abstractNum") {
		abstract[n.Attr("abstractNumId")] = n
	}
	for n := range numbering.All("num") {
		w.lists[n.Attr("numId")] = abstract[n.Child("abstractNumId").Attr("val")]
	}
	w.blocks(main)
	seen := map[string]bool{"": true}
	for _, link := range links {
		if label := asides[link.Kind]; label != "" && !seen[link.Target] {
			seen[link.Target] = true
			tree, err := p.Tree(link.Target)
			if err != nil {
				return "", err
			}
			if said := paragraphs(tree, "\n"); !seen[said] {
				seen[said] = true
				fmt.Fprintf(&w.out, "[%s]\n%s\n\n", label, said)
			}
		}
	}
	return w.out.String(), ctx.Err()
}

var asides = map[string]string{"header": "Header", "footer": "Footer", "footnotes": "Footnotes", "endnotes": "Endnotes", "comments": "Comments"}

func (w *wordReader) blocks(parent *ooxml.Node) {
	for n := range parent.All("p", "tbl") {
		if w.ctx.Err() != nil {
			return
		}
		if n.Name == "tbl" {
			writeRows(&w.out, tableRows(n), w.plain)
			continue
		}
		if said := strings.TrimSpace(n.Characters()); said != "" {
			w.out.WriteString(w.marker(n) + said + "\n\n")
		}
		for box := range n.All("txbxContent") {
			w.blocks(box)
		}
	}
}

// property finds one of a paragraph's properties, in it or in its styles.
func (w *wordReader) property(p *ooxml.Node, name string) *ooxml.Node {
	next := p.Child("pPr", "pStyle").Attr("val")
	for range 10 {
		if found := p.Child("pPr", name); found != nil {
			return found
		}
		p = w.styles[next]
		next = p.Child("basedOn").Attr("val")
	}
	return nil
}

// marker returns what a heading or an item starts with. A style's id is in the
// writer's language; its name is not.
func (w *wordReader) marker(p *ooxml.Node) (heading string) {
	style := strings.ToLower(w.styles[p.Child("pPr", "pStyle").Attr("val")].Child("name").Attr("val"))
	if level, err := strconv.Atoi(w.property(p, "outlineLvl").Attr("val")); err == nil && level >= 0 && level < 9 {
		heading = strings.Repeat("#", min(level+1, 6)) + " "
	} else if level, err := strconv.Atoi(strings.TrimPrefix(style, "heading ")); err == nil && level > 0 {
		heading = strings.Repeat("#", min(level, 6)) + " "
	} else if style == "title" {
		heading = "# "
	}
	if w.plain {
		heading = ""
	}
	return heading + w.item(w.property(p, "numPr"), heading == "")
}

func (w *wordReader) item(numbering *ooxml.Node, indent bool) (marker string) {
	id := numbering.Child("numId").Attr("val")
	depth, _ := strconv.Atoi(numbering.Child("ilvl").Attr("val"))
	depth = min(max(depth, 0), 8)
	for level := range w.lists[id].All("lvl") {
		format := level.Child("numFmt").Attr("val")
		if level.Attr("ilvl") != strconv.Itoa(depth) || format == "none" {
			continue
		}
		if indent {
			marker = strings.Repeat("  ", depth)
		}
		if format == "bullet" {
			return marker + "- "
		}
		counts := cmp.Or(w.counts[id], new([9]int))
		w.counts[id] = counts
		start, _ := strconv.Atoi(level.Child("start").Attr("val"))
		counts[depth] = max(counts[depth]+1, start)
		clear(counts[depth+1:])
		return marker + strconv.Itoa(counts[depth]) + ". "
	}
	return ""
}

// paragraphs joins the text of those below a node.
func paragraphs(n *ooxml.Node, between string) string {
	var all []string
	for p := range n.All("p") {
		if said := strings.TrimSpace(p.Characters()); said != "" {
			all = append(all, said)
		}
	}
	return strings.Join(all, between)
}

func tableRows(table *ooxml.Node) (rows [][]string) {
	for tr := range table.All("tr") {
		var row []string
		for tc := range tr.All("tc") {
			span, _ := strconv.Atoi(tc.Child("tcPr", "gridSpan").Attr("val"))
			row = append(append(row, paragraphs(tc, " ")), make([]string, min(max(span-1, 0), 63))...)
		}
		if tr.Child("trPr", "del") == nil {
			rows = append(rows, row)
		}
	}
	return rows
}
