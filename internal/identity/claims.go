package identity

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"toolrail/internal/conf"
	"toolrail/internal/text"
	"toolrail/tool"
)

// OIDCPrefix starts the name of whoever a provider vouches for. No token's name
// holds a colon, so the provider's users cannot pass for a token's agent.
const OIDCPrefix = "oidc:"

// OIDCConfig is the oidc section of the configuration.
type OIDCConfig struct {
	// Issuer is the provider's URL.
	Issuer string `yaml:"issuer"`
	// Audience, if set, lets agents send the provider's JWTs that name it.
	Audience string `yaml:"audience"`
	// ClientID, if set, lets people sign in to the console.
	ClientID string `yaml:"clientId"`
	// ClientSecret goes with ClientID, if the provider gave one.
	ClientSecret string `yaml:"clientSecret"`
	// Scopes are asked for beside openid. Default profile and email.
	Scopes []string `yaml:"scopes"`
	// Claims says which claim holds each fact about a caller.
	Claims ClaimNames `yaml:"claims"`
	// Roles lists the values of the role claim that give each role; * is
	// anybody. Whoever has none is refused.
	Roles map[tool.Role][]string `yaml:"roles"`
}

// ClaimNames says which claim holds what. A dot reaches into an object.
type ClaimNames struct {
	// Name is the claim that names the caller. Default sub.
	Name string `yaml:"name"`
	// Role is the claim that gives the role. Default groups.
	Role string `yaml:"role"`
	// Department and Organization are the claims that give the caller's.
	Department   string `yaml:"department"`
	Organization string `yaml:"organization"`
}

// Check refuses a section that would let in nobody, or more than was meant.
func (c *OIDCConfig) Check() error {
	issuer, err := url.Parse(c.Issuer)
	if err != nil || issuer.Host == "" {
		return conf.Errorf("oidc.issuer", "must be the provider's URL, exactly as its tokens give it")
	}
	ip, _ := netip.ParseAddr(issuer.Hostname())
	switch local := ip.IsLoopback() || issuer.Hostname() == "localhost"; {
	case issuer.Scheme != "https" && (issuer.Scheme != "http" || !local):
		return conf.Errorf("oidc.issuer", "must use https, or anyone on the network could supply the keys")
	case c.Audience == c.ClientID:
		return conf.Errorf("oidc", "set audience for agents, clientId for the console, or both; they must differ, or an ID token would pass for an access token")
	case len(c.Roles) == 0:
		return conf.Errorf("oidc", `roles is missing, so everyone would be refused; for example roles: {approver: [ops], agent: ["*"]}`)
	}
	for role := range c.Roles {
		if err := conf.OneOf("oidc.roles", role, tool.Roles...); err != nil {
			return err
		}
	}
	return nil
}

// callerOf maps a verified token's claims.
func (c *OIDCConfig) callerOf(claims map[string]any) (tool.Caller, error) {
	nameClaim, roleClaim := cmp.Or(c.Claims.Name, "sub"), cmp.Or(c.Claims.Role, "groups")
	name, department, org := claim(claims, nameClaim), claim(claims, c.Claims.Department), claim(claims, c.Claims.Organization)
	if c.Claims.Organization == "" {
		org = []string{DefaultOrg}
	}
	switch verified := claims["email_verified"]; {
	case len(name) != 1 || name[0] == "" || len(name[0]) > 255 || text.Line(name[0]) != name[0]:
		return tool.Caller{}, unauthorized("The token's %s claim must hold one name.", nameClaim)
	case nameClaim == "email" && (verified == false || verified == "false"):
		return tool.Caller{}, unauthorized("The provider has not verified that email address.")
	case len(org) != 1 || CheckName("", org[0]) != nil:
		return tool.Caller{}, unauthorized("The token's %s claim must name one organization.", c.Claims.Organization)
	case len(department) > 1:
		return tool.Caller{}, unauthorized("The token's %s claim names more than one department.", c.Claims.Department)
	}
	caller := tool.Caller{Org: org[0], Agent: OIDCPrefix + name[0], Department: text.Cut(strings.Join(department, ""), 255), Remote: true}
	held := append(claim(claims, roleClaim), "*")
	for _, role := range tool.Roles {
		if slices.ContainsFunc(c.Roles[role], func(value string) bool { return slices.Contains(held, value) }) {
			caller.Role = role
		}
	}
	if caller.Role == "" {
		return tool.Caller{}, unauthorized("%s has no role here: nothing in the %s claim is listed under oidc.roles.", name[0], roleClaim)
	}
	return caller, nil
}

// claim returns a claim's strings. A name is tried whole first, since some are URLs.
func claim(claims map[string]any, name string) (values []string) {
	switch v := claims[name].(type) {
	case string:
		if name == "scope" || name == "scp" {
			return strings.Fields(v)
		}
		return []string{v}
	case []any:
		for _, item := range v {
			if s, ok := item.(string); ok {
				values = append(values, s)
			}
		}
	case nil:
		outer, inner, _ := strings.Cut(name, ".")
		if nested, ok := claims[outer].(map[string]any); ok {
			return claim(nested, inner)
		}
	}
	return values
}
