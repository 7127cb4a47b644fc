package office

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolrail/internal/document/ooxml"
	"toolrail/tool"
)

type patch struct {
	Op     string `json:"op" enum:"replace,append,insert_after" jsonschema:"append adds to the target's paragraph; insert_after starts a new one"`
	Target string `json:"target" jsonschema:"Text that occurs once, within a paragraph. Empty, to append, is the document's end"`
	Value  string `json:"value"`
}

// A reviser splices changes into a document's XML, and leaves every other byte alone.
type reviser struct {
	track  bool
	author string

	xml    string
	lastID int
}

func patchDocument(ctx context.Context, p *ooxml.Package, patches []patch, r *reviser) ([]byte, error) {
	part, err := p.Part(p.Main)
	if err != nil {
		return nil, err
	}
	r.xml = string(part)
	for _, rest := range strings.Split(r.xml, ` w:id="`)[1:] {
		digits, _, _ := strings.Cut(rest, `"`)
		id, _ := strconv.Atoi(digits)
		r.lastID = max(r.lastID, id)
	}
	for i, change := range patches {
		if err := cmp.Or(ctx.Err(), r.apply(change)); err != nil {
			return nil, fmt.Errorf("$.patches[%d]: %w", i, err)
		}
	}
	return p.With(p.Main, []byte(r.xml))
}

func (r *reviser) apply(change patch) error {
	tree, err := ooxml.Parse([]byte(r.xml))
	body := tree.Child("document", "body")
	if err != nil || body == nil || body.Prefix != "w" || len(body.Children) == 0 {
		return cmp.Or(err, error(tool.Errorf(ooxml.CodeUnreadable, "the document's body is not in Word's usual form")))
	}
	if change.Op == "append" && (change.Target == "" || change.Target == "end") {
		at := body.Close
		if last := body.Children[len(body.Children)-1]; last.Name == "sectPr" {
			at = last.Start
		}
		r.splice(at, at, r.paragraphs(nil, change.Value))
		return nil
	}
	p, from, to, err := find(body, change.Target)
	switch {
	case err != nil:
		return err
	case change.Op == "replace":
		r.replace(p, from, to, change.Value)
	case change.Op == "append":
		all := runs(p)
		r.splice(p.Close, p.Close, r.inserted(all[len(all)-1], change.Value))
	default:
		r.splice(p.End, p.End, r.paragraphs(p, change.Value))
	}
	return nil
}

func runs(p *ooxml.Node) []*ooxml.Node {
	return slices.DeleteFunc(slices.Collect(p.All("r")), func(run *ooxml.Node) bool { return run.Prefix != "w" })
}

func characters(run *ooxml.Node) (s string) {
	for _, child := range run.Children {
		s += child.Own()
	}
	return s
}

// asTyped lets a target's spaces and quotes match those that Word puts in their place.
var asTyped = strings.NewReplacer(" ", `[ \x{a0}\x{202f}]`, "'", `['‘’]`, `"`, `["“”„]`)

// find returns the one paragraph that has a text, and where in it that starts and ends.
func find(body *ooxml.Node, target string) (found *ooxml.Node, from, to int, err error) {
	if target == "" {
		return nil, 0, 0, tool.Invalidf("the target is empty")
	}
	pattern, err := regexp.Compile(asTyped.Replace(regexp.QuoteMeta(target)))
	if err != nil {
		return nil, 0, 0, tool.Invalidf("the target is too long")
	}
	count := 0
	for p := range body.All("p") {
		var said strings.Builder
		for _, run := range runs(p) {
			said.WriteString(characters(run))
		}
		if hits := pattern.FindAllStringIndex(said.String(), -1); len(hits) > 0 {
			found, from, to, count = p, hits[0][0], hits[0][1], count+len(hits)
		}
	}
	if count == 0 {
		return nil, 0, 0, tool.Errorf(tool.CodeNotFound, "no paragraph has %.80q", target).WithHint("Give its exact words, without Markdown's marks.")
	} else if count > 1 {
		return nil, 0, 0, tool.Errorf(tool.CodeConflict, "%.80q occurs %d times", target, count).WithHint("Give more of the text around it.")
	}
	return found, from, to, nil
}

func (r *reviser) splice(from, to int, xml string) { r.xml = r.xml[:from] + xml + r.xml[to:] }

func (r *reviser) source(n *ooxml.Node) string {
	if n == nil {
		return ""
	}
	return r.xml[n.Start:n.End]
}

// properties returns the XML of an element's properties, less those that must not be repeated.
func (r *reviser) properties(n *ooxml.Node) (xml string) {
	if n != nil {
		for _, c := range n.Children {
			if !slices.Contains([]string{"rPr", "sectPr", "pPrChange", "rPrChange", "pageBreakBefore"}, c.Name) {
				xml += r.source(c)
			}
		}
	}
	return xml
}

func (r *reviser) stamp(author, date string) string {
	r.lastID++
	return fmt.Sprintf(` w:id="%d" w:author="%s" w:date="%s"`, r.lastID, ooxml.Escape(author), ooxml.Escape(cmp.Or(date, time.Now().UTC().Format(time.RFC3339))))
}

// inserted returns new text in the look of a run.
func (r *reviser) inserted(like *ooxml.Node, text string) string {
	if text == "" {
		return ""
	}
	run := ooxml.Run("<w:rPr>"+r.properties(like.Child("rPr"))+"</w:rPr>", text)
	if r.track {
		return "<w:ins" + r.stamp(r.author, "") + ">" + run + "</w:ins>"
	}
	return run
}

// paragraphs returns one for each line, in the look of another unless that is a heading.
func (r *reviser) paragraphs(like *ooxml.Node, text string) (xml string) {
	style := strings.ToLower(like.Child("pPr", "pStyle").Attr("val"))
	if style == "title" || strings.ContainsAny(style, "123456789") && like.Child("pPr", "numPr") == nil {
		like = nil // Word numbers the ids of heading styles in every language.
	}
	for line := range strings.SplitSeq(text, "\n") {
		mark := ""
		if r.track {
			mark = "<w:rPr><w:ins" + r.stamp(r.author, "") + "/></w:rPr>"
		}
		xml += "<w:p><w:pPr>" + r.properties(like.Child("pPr")) + mark + "</w:pPr>" + r.inserted(nil, line) + "</w:p>"
	}
	return xml
}

// replace changes the characters [from, to) of a paragraph, which may lie in several runs.
func (r *reviser) replace(p *ooxml.Node, from, to int, value string) {
	var out strings.Builder
	var first *ooxml.Node
	at, copied := 0, p.Start
	for _, run := range runs(p) {
		start := at
		if at += len(characters(run)); at <= from || start >= to || at == start {
			continue
		}
		first = cmp.Or(first, run)
		out.WriteString(r.xml[copied:run.Start])
		before, after := r.cut(run, from-start, to-start)
		if out.WriteString(before); at >= to {
			out.WriteString(r.beside(p, run, r.inserted(first, value)))
		}
		out.WriteString(after)
		copied = run.End
	}
	r.splice(p.Start, copied, out.String())
}

// beside keeps a tracked insertion out of an earlier one that holds the run, since they do not nest.
func (r *reviser) beside(p, run *ooxml.Node, xml string) string {
	for earlier := range p.All("ins") {
		if r.track && slices.Contains(earlier.Children, run) {
			return "</w:ins>" + xml + "<w:ins" + r.stamp(earlier.Attr("author"), earlier.Attr("date")) + ">"
		}
	}
	return xml
}

// cut returns a run as it is up to the end of the characters [from, to), which
// are struck out or gone, and as it is after them. Pictures and field marks stay.
func (r *reviser) cut(run *ooxml.Node, from, to int) (before, after string) {
	look, at := "<w:rPr>"+r.properties(run.Child("rPr"))+"</w:rPr>", 0
	keep := func(text string) string {
		if text == "" {
			return ""
		}
		return ooxml.Run(look, text)
	}
	for _, child := range run.Children {
		own, whole := child.Own(), "<w:r>"+look+r.source(child)+"</w:r>"
		start, end := min(max(from-at, 0), len(own)), min(max(to-at, 0), len(own))
		switch {
		case child.Name == "rPr":
		case at >= to:
			after += whole
		case start == end:
			before += whole
		default:
			if before += keep(own[:start]); r.track {
				struck := strings.NewReplacer("<w:t ", "<w:delText ", "</w:t>", "</w:delText>").Replace(keep(own[start:end]))
				before += "<w:del" + r.stamp(r.author, "") + ">" + struck + "</w:del>"
			}
			after += keep(own[end:])
		}
		at += len(own)
	}
	return before, after
}
