package browsertest

import (
	"fmt"
	"math"
	"strings"
)

// Point is a place on the page, in CSS pixels. It is a plain value.
type Point struct{ X, Y float64 }

// namedKeys are WebDriver's characters for the keys that are no letter or digit.
var namedKeys = map[string]string{
	"Space": " ", "Enter": "\uE006", "ShiftLeft": "\uE008", "Escape": "\uE00C",
	"ArrowLeft": "\uE012", "ArrowUp": "\uE013", "ArrowRight": "\uE014", "ArrowDown": "\uE015",
}

const leftButton, rightButton = 0, 2

// act performs the actions of the keyboard, "key", or of the mouse, "pointer".
func (p *Page) act(device string, actions ...object) {
	p.t.Helper()
	p.call("input.performActions", object{"context": p.tab, "actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (p *Page) key(action, code string) object {
	p.t.Helper()
	value, named := namedKeys[code]
	if !named {
		if value = strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(code, "Key"), "Digit")); len(value) != 1 {
			p.t.Fatalf("add the key %s to namedKeys", code)
		}
	}
	return object{"type": action, "value": value}
}

// KeyDown holds a key down. code is a KeyboardEvent.code, such as "KeyW" or "ShiftLeft".
func (p *Page) KeyDown(code string) {
	p.t.Helper()
	p.act("key", p.key("keyDown", code))
}

// KeyUp lets go of a key.
func (p *Page) KeyUp(code string) {
	p.t.Helper()
	p.act("key", p.key("keyUp", code))
}

// Press is KeyDown and then KeyUp.
func (p *Page) Press(code string) {
	p.t.Helper()
	p.act("key", p.key("keyDown", code), p.key("keyUp", code))
}

// Type types text into the element that the CSS selector finds, once it is shown. "\r" is the
// Enter key.
func (p *Page) Type(selector, text string) {
	p.t.Helper()
	p.Eval(p.shown(selector)+".focus()", nil)
	var actions []object
	for _, character := range strings.ReplaceAll(text, "\r", namedKeys["Enter"]) {
		actions = append(actions, object{"type": "keyDown", "value": string(character)}, object{"type": "keyUp", "value": string(character)})
	}
	p.act("key", actions...)
}

// Click clicks the element that the CSS selector finds, once it is shown.
func (p *Page) Click(selector string) {
	p.t.Helper()
	var box struct{ X, Y, Width, Height float64 }
	p.Eval(fmt.Sprintf(`%s.scrollIntoView({block: "nearest"}), %[1]s.getBoundingClientRect()`, p.shown(selector)), &box)
	p.ClickAt(Point{box.X + box.Width/2, box.Y + box.Height/2})
}

// shown waits for an element, and returns JavaScript for it.
func (p *Page) shown(selector string) string {
	p.t.Helper()
	element := fmt.Sprintf("document.querySelector(%q)", selector)
	p.Until(element + "?.checkVisibility()")
	return element
}

func move(to Point) object {
	return object{"type": "pointerMove", "x": math.Round(to.X), "y": math.Round(to.Y)}
}

func down(button int) object { return object{"type": "pointerDown", "button": button} }
func up(button int) object   { return object{"type": "pointerUp", "button": button} }

// MoveTo moves the pointer.
func (p *Page) MoveTo(at Point) {
	p.t.Helper()
	p.act("pointer", move(at))
}

// ClickAt clicks the left button.
func (p *Page) ClickAt(at Point) {
	p.t.Helper()
	p.act("pointer", move(at), down(leftButton), up(leftButton))
}

// RightClickAt clicks the right button.
func (p *Page) RightClickAt(at Point) {
	p.t.Helper()
	p.act("pointer", move(at), down(rightButton), up(rightButton))
}

// Drag moves the pointer with the left button down.
func (p *Page) Drag(from, to Point) {
	p.t.Helper()
	p.act("pointer", move(from), down(leftButton), move(to), up(leftButton))
}
