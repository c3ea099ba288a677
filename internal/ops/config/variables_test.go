package config

import (
	"strings"
	"testing"
)

func TestAMisspeltVariableIsRefusedWithTheRightName(t *testing.T) {
	for name, want := range map[string]string{
		"WORLDMESH_REDIS":        "did you mean WORLDMESH_STORE_REDIS?",
		"WORLDMESH_REDIS_URL":    "did you mean WORLDMESH_STORE_REDIS?",
		"WORLDMESH_REDIS_SERVER": "did you mean WORLDMESH_STORE_REDIS?",
		"WORLDMESH_STOER_REDIS":  "did you mean WORLDMESH_STORE_REDIS?",
		"WORLDMESH_STORE__REDIS": "did you mean WORLDMESH_STORE_REDIS?",
		"WORLD_MESH_STORE_REDIS": "did you mean WORLDMESH_STORE_REDIS?",
		"WORDLMESH_STORE_REDIS":  "did you mean WORLDMESH_STORE_REDIS?",
		"worldmesh_store_redis":  "did you mean WORLDMESH_STORE_REDIS?",
		"WORLDMESH_DATA_DIR":     "did you mean WORLDMESH_STORE_DATA?",
		"WORLDMESH_SECRET":       "did you mean WORLDMESH_LOGIN_SECRET or WORLDMESH_CLUSTER_SECRET?",
		"WORLDMESH_ADMIN":        "did you mean WORLDMESH_ADMIN_LISTEN?",
		"WORLDMESH_SERVER_PORT":  "did you mean WORLDMESH_SERVER_LISTEN?",
		"WORLDMESH_CONFIG":       "unset it, and name the file with --config",
		"WORLDMESH_QUUX":         "unset it",
	} {
		env := []string{name + "=redis://host"}
		_, err := Load(Sources{Env: env}, newGame())
		wantError(t, err, name+": unknown variable; "+want)
		wantError(t, CheckVariables(env, newGame()), name+": unknown variable; "+want)
	}
}

func TestVariablesOfKubernetesAndOfTheTestsDoNotStopTheStart(t *testing.T) {
	env := []string{
		"WORLDMESH_REDIS_SERVER=/usr/bin/redis-server", "WORLDMESH_REDIS_SERVER=", "WORLDMESH_CHROMIUM=chromium", "WORLDMESH_FIREFOX=firefox",
		"WORLDMESH_SCREENSHOTS=shots", "WORLD_NAME=other", "=C:=C:\\",
	}
	for _, service := range []string{"", "_SERVER", "_ADMIN", "_REDIS", "_STORE_REDIS", "_GAME", "_EU_1", "2"} {
		for _, variable := range []string{
			"SERVICE_HOST=10.0.0.1", "SERVICE_PORT=7777", "SERVICE_PORT_QUIC=7777", "PORT=udp://10.0.0.1:7777", "PORT=tcp://[fd00::1]:80",
			"PORT_7777_UDP=udp://10.0.0.1:7777", "PORT_7777_UDP_PROTO=udp", "PORT_80_TCP_PORT=80", "PORT_80_TCP_ADDR=10.0.0.1",
		} {
			env = append(env, "WORLDMESH"+service+"_"+variable)
		}
	}
	game := &struct{ Port int }{1}
	if got := mustLoad(t, Sources{Env: env}, game); !same(got, Default()) || game.Port != 1 {
		t.Errorf("got %+v and %+v", got, game)
	}
}

func TestAnEmptyValueNeverReplacesAnother(t *testing.T) {
	path := file(t, "store.redis = 'redis://host'\nadmin.token = '"+strings.Repeat("t", minTokenBytes)+"'")
	for want, sources := range map[string]Sources{
		"WORLDMESH_STORE_REDIS: store.redis: is empty, and would replace the value from": {Env: []string{"WORLDMESH_STORE_REDIS="}},
		"WORLDMESH_ADMIN_TOKEN: admin.token: is empty, and would replace the value from": {Env: []string{"WORLDMESH_ADMIN_TOKEN= "}},
		"WORLDMESH_STORE_DATA: store.data: is empty, and would replace the default":      {Env: []string{"WORLDMESH_STORE_DATA="}},
		"--redis: store.redis: is empty":                                                 {Overrides: []Override{{"store.redis", "", "--redis"}}},
	} {
		sources.File = path
		_, err := Load(sources, nil)
		wantError(t, err, want)
	}
	harmless := Sources{Env: []string{"WORLDMESH_STORE_REDIS=", "WORLDMESH_ADMIN_TOKEN="}, Overrides: []Override{{"world.regions", "", "--regions"}}}
	if got := mustLoad(t, harmless, nil); !same(got, Default()) {
		t.Errorf("got %+v", got)
	}
}
