package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const envPrefix = "WORLDMESH_"

var (
	// Kubernetes describes every service of a namespace to every pod, in variables that start with
	// the service's name. The port is told from a slip for server.listen by its value.
	servicePort   = regexp.MustCompile(`^\w+_PORT=(tcp|udp|sctp)://`)
	serviceDetail = regexp.MustCompile(`^\w+_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)=`)
	// The tests' variables name programs and folders. With a URL, the first is a slip for store.redis.
	testVariable = regexp.MustCompile(`^WORLDMESH_(REDIS_SERVER=([A-Za-z]:\\)?[^:]*$|(CHROMIUM|FIREFOX|SCREENSHOTS|TEST_\w+)=)`)
)

func envName(key string) string {
	return envPrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
}

// CheckVariables refuses a misspelt variable, for a command that reads no configuration. game is as for Load.
func CheckVariables(env []string, game any) error {
	all, err := sections(new(Default()), game)
	for i := 0; err == nil && i < len(env); i++ {
		_, err = (&loader{sections: all}).settingOf(env[i])
	}
	return err
}

func (l *loader) applyVariable(variable string) error {
	s, err := l.settingOf(variable)
	if s == nil {
		return err
	}
	name, text, _ := strings.Cut(variable, "=")
	return l.setFromText(*s, text, name)
}

// settingOf returns nil for a NAME=VALUE that is meant for something else. A misspelt one is an
// error, since the default that would stand in for it may be another store.
func (l *loader) settingOf(variable string) (*setting, error) {
	name, _, _ := strings.Cut(variable, "=")
	if distance(name[:min(len(name), len(envPrefix))], envPrefix) > 2 || servicePort.MatchString(variable) {
		return nil, nil
	}
	all := assignable(l.sections)
	matches := slices.DeleteFunc(slices.Clone(all), func(s setting) bool { return envName(s.key) != name })
	switch {
	case len(matches) == 1:
		return &matches[0], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("%s: could mean %s or %s; set it in the file instead", name, matches[0].key, matches[1].key)
	case serviceDetail.MatchString(variable) || testVariable.MatchString(variable):
		return nil, nil
	}
	// The slip may be in the prefix, or in the case.
	if i := slices.IndexFunc(all, func(s setting) bool { return distance(name, envName(s.key)) <= 1 }); i >= 0 {
		return nil, fmt.Errorf("%s: unknown variable; did you mean %s?", name, envName(all[i].key))
	}
	if !strings.HasPrefix(name, envPrefix) {
		return nil, nil
	}
	return nil, fmt.Errorf("%s: unknown variable; %s", name, l.suggestVariable(name))
}

// flagKeys has the names that people guess from the flags of "serve".
var flagKeys = map[string]string{"ADMIN": "admin.listen", "PORT": "server.listen", "SERVER_PORT": "server.listen", "ADMIN_PORT": "admin.listen"}

func (l *loader) suggestVariable(name string) string {
	name = strings.TrimPrefix(name, envPrefix)
	if key, ok := flagKeys[name]; ok {
		return fmt.Sprintf("did you mean %s?", envName(key))
	} else if strings.HasPrefix(name, "CONFIG") {
		return "unset it, and name the file with --config"
	}
	section, rest, _ := strings.Cut(name, "_")
	var names, keys, own []string // keys are the names without their section
	for _, s := range assignable(l.sections) {
		home, key, _ := strings.Cut(strings.TrimPrefix(envName(s.key), envPrefix), "_")
		if names, keys = append(names, envName(s.key)), append(keys, key); home == section {
			own = append(own, key)
		}
	}
	if guess, ok := nearest(rest, own); ok {
		return fmt.Sprintf("did you mean %s%s_%s?", envPrefix, section, guess)
	}
	for _, slip := range []string{name, rest} { // the section is left out, or wrong
		if guess, ok := nearest(slip, keys); ok && slip != "" {
			var homes []string
			for i, key := range keys {
				if key == guess {
					homes = append(homes, names[i])
				}
			}
			return fmt.Sprintf("did you mean %s?", orList(homes))
		}
	}
	return `unset it, or see "config print" for the keys`
}
