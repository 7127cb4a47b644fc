package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolrail/internal/identity"
	"toolrail/internal/registry"
	"toolrail/internal/testkit"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// entries returns the tools or the operations by name, as they were defined:
// a view rewords some descriptions for the machine that it is on.
func entries(rig *testkit.Rig, operations bool) (all []*registry.Entry) {
	for _, ref := range rig.Gate.Registry.Loaded(identity.DefaultOrg).All() {
		for _, e := range ref.Source.Entries {
			if e.ID == ref.ID && (e.Role != "") == operations {
				all = append(all, e)
			}
		}
	}
	slices.SortFunc(all, func(a, b *registry.Entry) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func tools(p *page, rig *testkit.Rig) {
	p.line("# Tool reference")
	p.paragraph("Every native tool. A listed tool is sent to the model, a deferred one is [found by search](../discovery.md), and any can be\n" +
		"called by name. A call's own kind and [safety](../policy.md) may differ with its arguments. `toolrail tools show TOOL` prints the\nfull schemas. Arguments in bold are required.")
	offered := map[tool.Listing]string{tool.Listed: "listed", tool.Deferred: "deferred", tool.Unlisted: "unlisted"}
	var index [][]string
	for _, e := range entries(rig, false) {
		link := fmt.Sprintf("[%s](#%s)", code(e.Name), strings.ToLower(strings.ReplaceAll(e.Name, ".", "")))
		index = append(index, []string{link, string(e.Kind), string(e.Safety), offered[e.Listing], join(e.Aliases, ", ", code)})
	}
	p.table("Tool | Kind | Safety | Offered | Aliases", index)
	for _, e := range entries(rig, false) {
		p.paragraph("## %s\n\n%s", e.Name, prose(e.Description))
		var facts []string
		if e.SameAs != "" {
			facts = append(facts, "Rules about "+code(e.SameAs)+" hold for it.")
		}
		if len(e.Preconditions) > 0 {
			facts = append(facts, "It needs "+join(e.Preconditions, ", ", code)+".")
		}
		if e.Timeout != 0 {
			facts = append(facts, "A call may take "+duration(e.Timeout)+".")
		}
		if facts != nil {
			p.paragraph("%s", strings.Join(facts, " "))
		}
		p.table("Argument | Type | Meaning", arguments("", wire.Raw(e.Input)))
	}
}

func duration(d fmt.Stringer) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func operations(p *page, rig *testkit.Rig) {
	p.line("# Operation reference")
	p.paragraph("An operation is what the command line, the console and a [REST route](../rest.md#operations) call to manage Toolrail. It needs a\n" +
		"role, and no model can reach it. Arguments in bold are required.")
	for _, e := range entries(rig, true) {
		facts := "Role " + code(e.Role)
		for _, route := range rig.Routes() {
			if route.Tool == e.Name {
				facts += "; " + code(route.Method+" "+route.Path)
			}
		}
		p.paragraph("## %s\n\n%s %s.", e.Name, prose(e.Description), facts)
		p.table("Argument | Type | Meaning", arguments("", wire.Raw(e.Input)))
	}
}

// arguments gives a row for each property of an object's schema, at any depth.
func arguments(prefix string, schema wire.Raw) (rows [][]string) {
	object := members(schema)
	if items := object.Get("items"); items != nil {
		return arguments(strings.TrimSuffix(prefix, ".")+"[].", items)
	}
	for _, property := range members(object.Get("properties")) {
		name, about := code(prefix+property.Name), members(property.Value)
		if slices.Contains(list(object.Get("required")), property.Name) {
			name = "**" + name + "**"
		}
		rows = append(rows, []string{name, shape(about), prose(about.Text("description"))})
		rows = append(rows, arguments(prefix+property.Name+".", property.Value)...)
	}
	return rows
}

// shape words a schema's type and bounds.
func shape(schema wire.Object) string {
	if choices := list(schema.Get("enum")); choices != nil {
		return join(choices, ", ", code)
	}
	types := slices.DeleteFunc(list(schema.Get("type")), func(s string) bool { return s == "null" })
	words := cmp.Or(schema.Text("type"), strings.Join(types, " or "), "any")
	if items := schema.Get("items"); items != nil {
		words = "list of " + shape(members(items))
	}
	for _, bound := range [][2]string{
		{"minimum", ", from %s"}, {"maximum", ", up to %s"}, {"maxLength", ", up to %s characters"}, {"maxItems", ", up to %s items"}, {"default", ", default `%s`"},
	} {
		if value := schema.Get(bound[0]); value != nil {
			words += fmt.Sprintf(bound[1], value)
		}
	}
	return words
}

func members(raw wire.Raw) wire.Object {
	object, _ := wire.Split(raw) // What is no object has none.
	return object
}

func list(raw wire.Raw) (words []string) {
	var items []any
	_ = wire.Decode(raw, &items) // What is no list has none.
	for _, item := range items {
		words = append(words, fmt.Sprint(item))
	}
	return words
}
