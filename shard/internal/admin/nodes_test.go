package admin

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// fillAll sets every part of a value, so that one that gob leaves out shows.
func fillAll(t *testing.T, v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet():
		t.Errorf("a field of type %s is not exported", v.Type())
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(7, 0).UTC()))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fillAll(t, field)
		}
	case kind == reflect.Pointer && v.Type().Elem().Kind() == reflect.Struct:
		v.Set(reflect.New(v.Type().Elem()))
		fillAll(t, v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillAll(t, v.Index(0))
	case kind == reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		fillAll(t, item)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), item)
	case kind == reflect.Bool:
		v.SetBool(true)
	case reflect.TypeFor[int]().ConvertibleTo(v.Type()):
		v.Set(reflect.ValueOf(7).Convert(v.Type()))
	default:
		t.Errorf("%s may not survive gob, which takes a pointer to zero for nil and an interface only if registered", v.Type())
	}
}

func TestWhatCrossesNodesSurvivesGob(t *testing.T) {
	for _, example := range []any{
		nodeReport{}, adminapi.Layout{}, order{}, verdict{}, traceRequest{}, excerpt{}, audit.Part{}, []world.ID{}, []sighting{}, viewport{}, scenePart{},
	} {
		sent, received := reflect.New(reflect.TypeOf(example)), reflect.New(reflect.TypeOf(example))
		fillAll(t, sent.Elem())
		var link bytes.Buffer
		if err := gob.NewEncoder(&link).EncodeValue(sent); err != nil {
			t.Errorf("%T: %v", example, err)
		} else if err := gob.NewDecoder(&link).DecodeValue(received); err != nil || !reflect.DeepEqual(sent.Interface(), received.Interface()) {
			t.Errorf("%+v came as %+v, %v", sent.Elem(), received.Elem(), err)
		}
	}
}

func TestASilentNodeIsShownAsSuch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		layout := grid.Layout{Blocks: slices.Clone(twoRegions.Blocks), Nodes: []grid.NodeID{1, 0}}
		layout.Blocks[1].Node = 1
		m := NewMonitor(layout, period, nil)
		handler := handlerOf(t, m, func() error { return nil })
		m.Tick(&engine.Report{Entities: 3})
		get := func(path string) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "GET", "http://localhost"+path, nil))
			return w
		}
		var o adminapi.Overview
		began := time.Now()
		if err := json.Unmarshal(get(adminapi.PathOverview).Body.Bytes(), &o); err != nil || time.Since(began) != silence {
			t.Fatalf("after %s: %v", time.Since(began), err)
		}
		if leader := o.Nodes[0]; leader.Answering || !leader.Leader || leader.Regions != 1 || !o.Regions[1].Silent || o.Nodes[1].Entities != 3 {
			t.Errorf("the overview is %+v", o)
		}
		for _, path := range []string{adminapi.PathHandoffs, adminapi.PathLayout, adminapi.PathAudit} {
			if w := get(path); w.Code != http.StatusServiceUnavailable || !strings.Contains(w.Body.String(), `\"nodes\" shows`) {
				t.Errorf("%s gave %d %s", path, w.Code, w.Body)
			}
		}
	})
}

func TestAFollowerTellsHandoffsInOrderThoughANodeLags(t *testing.T) {
	said := func(node grid.NodeID, through world.Tick, ticks ...world.Tick) rpc.Answer[excerpt] {
		a := rpc.Answer[excerpt]{Node: node, Value: excerpt{Through: through}}
		for _, tick := range ticks {
			a.Value.Handoffs = append(a.Value.Handoffs, adminapi.Handoff{Record: handoff.Record{Tick: tick}})
		}
		return a
	}
	f := follower{position: position{Cursors: map[grid.NodeID]cursor{}}}
	for _, round := range []struct {
		answers []rpc.Answer[excerpt]
		want    []world.Tick
	}{
		{[]rpc.Answer[excerpt]{said(1, 12, 9, 12), said(2, 10, 8)}, []world.Tick{8, 9}},
		{[]rpc.Answer[excerpt]{said(1, 15, 15), said(2, 13, 11)}, []world.Tick{11, 12}},
		{[]rpc.Answer[excerpt]{said(1, 16)}, []world.Tick{15}}, // the other has left
	} {
		var got []world.Tick
		for _, event := range f.take(round.answers) {
			got = append(got, event.Handoff.Tick)
		}
		if !slices.Equal(got, round.want) {
			t.Errorf("got %v, want %v", got, round.want)
		}
	}
}
