package rest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"toolrail/internal/registry"
	"toolrail/internal/wire"
	"toolrail/tool"
)

type object = map[string]any

const (
	callSchema = `{"type":"object","required":["tool"],"properties":{"tool":{"type":"string"},"args":{"type":"object"},
		"timeout":{"type":"number","description":"Seconds"},"approval_grant":{"type":"string"},"whole":{"type":"boolean"},"cache":{"type":"boolean"}}}`
	answerSchema = `{"type":"object","required":["success"],"properties":{"success":{"type":"boolean"},"result":{},"media":{"type":"array","items":{"type":"object"}},
		"status":{"type":"string"},"approval_id":{"type":"string"},"tool":{"type":"string"},"error":{"type":"string"},"detail":{"type":"string"},
		"code":{"type":"string"},"hint":{"type":"string"},"execution_time_ms":{"type":"integer"},"cache_control":{"type":["object","null"]}}}`
)

func content(schema any) object { return object{"application/json": object{"schema": schema}} }

func answer(description string) object {
	return object{"description": description, "content": content(object{"$ref": "#/components/schemas/Answer"})}
}

func success() object {
	return object{"description": "Done", "content": content(object{"type": "object"})}
}

// openAPI describes the door in OpenAPI 3.1, from the routes and their operations' schemas.
func openAPI(tools *registry.View, routes []Route) wire.Raw {
	paths := map[string]object{
		prefix + "tools": {"get": object{
			"operationId": "tools.list", "summary": "List the tools that the caller may use.",
			"responses": object{"200": success(), "default": answer("A failure")},
		}},
		prefix + "tools/execute": {"post": object{
			"operationId": "tools.execute", "summary": "Call a tool.",
			"requestBody": object{"required": true, "content": content(wire.Raw(callSchema))},
			"responses": object{
				"200": answer("The call succeeded or failed, as success says"), "202": answer("A person must approve the call"),
				"403": answer("The call is denied"), "429": answer("A rate limit is reached"), "default": answer("A failure"),
			},
		}},
		prefix + "tools/authorize": {"post": object{
			"operationId": "tools.authorize", "summary": "Start a call to a tool that runs in the client. It takes execute's body, with input_schema, strict, kind and safety_level.",
			"requestBody": object{"required": true, "content": content(wire.Raw(callSchema))},
			"responses":   object{"200": success(), "default": answer("The call may not run, as with execute")},
		}},
		prefix + "tools/complete": {"post": object{
			"operationId": "tools.complete", "summary": "End that call, with its ticket and its result or error.",
			"requestBody": object{"required": true, "content": content(wire.Raw(`{"type":"object","required":["ticket"]}`))},
			"responses":   object{"200": answer("The call as it was recorded"), "default": answer("A failure")},
		}},
	}
	uses := map[string]int{}
	for _, route := range routes {
		ref := tools.Find(route.Tool)
		if ref == nil {
			continue
		}
		path, id := strings.ReplaceAll(route.Path, "...}", "}"), route.Tool
		if uses[id]++; uses[id] > 1 {
			id += "." + strconv.Itoa(uses[id])
		}
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(route.Method)] = route.describe(id, ref.Def)
	}
	return wire.Encode(object{
		"openapi": "3.1.0", "info": object{"title": "Toolrail", "version": wire.Version}, "paths": paths,
		"security": []object{{"bearer": []string{}}},
		"components": object{
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}},
			"schemas":         object{"Answer": wire.Raw(answerSchema)},
		},
	})
}

// describe puts each argument where the route takes it: the path, else the query or the body.
func (r Route) describe(id string, def tool.Def) object {
	input, _ := wire.Split(wire.Raw(def.Input))
	var required []string
	_ = wire.Decode(input.Get("required"), &required) // None is none.
	var body wire.Object
	parameters := []object{}
	for _, m := range input.Object("properties") {
		switch {
		case slices.Contains(r.wildcards(), m.Name):
			parameters = append(parameters, object{"name": m.Name, "in": "path", "required": true, "schema": m.Value})
			required = slices.DeleteFunc(required, func(name string) bool { return name == m.Name })
		case r.Method == http.MethodGet || r.Method == http.MethodDelete:
			parameters = append(parameters, object{"name": m.Name, "in": "query", "required": slices.Contains(required, m.Name), "schema": m.Value})
		default:
			body = append(body, m)
		}
	}
	operation := object{
		"operationId": id, "summary": def.Description, "parameters": parameters,
		"responses": object{strconv.Itoa(max(r.Status, http.StatusOK)): success(), "default": answer("A failure")},
	}
	if def.Role != "" {
		operation["description"] = "Needs the " + string(def.Role) + " role."
	}
	if body != nil {
		schema := input.With("properties", body.Raw()).With("required", wire.Encode(required))
		operation["requestBody"] = object{"required": len(required) > 0, "content": content(schema.Raw())}
	}
	return operation
}
