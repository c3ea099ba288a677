package browsertest

import (
	"strings"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// Point is a place on the page, in CSS pixels. It is a plain value.
type Point struct{ X, Y float64 }

// KeyDown holds a key down. code is a KeyboardEvent.code, such as "KeyW" or "ShiftLeft".
func (p *Page) KeyDown(code string) {
	p.t.Helper()
	p.key(input.DispatchKeyEventTypeRawKeyDown, code)
}

// KeyUp lets go of a key.
func (p *Page) KeyUp(code string) {
	p.t.Helper()
	p.key(input.DispatchKeyEventTypeKeyUp, code)
}

// Press is KeyDown and then KeyUp.
func (p *Page) Press(code string) {
	p.t.Helper()
	p.KeyDown(code)
	p.KeyUp(code)
}

func (p *Page) key(event input.DispatchKeyEventType, code string) {
	p.t.Helper()
	key := strings.TrimPrefix(code, "Digit")
	if letter, ok := strings.CutPrefix(code, "Key"); ok {
		key = strings.ToLower(letter)
	} else if strings.HasPrefix(code, "Shift") {
		key, p.shift = "Shift", event != input.DispatchKeyEventTypeKeyUp
	}
	call(p, "using the key "+code, input.DispatchKeyEvent,
		input.DispatchKeyEventParams{Type: event, Code: code, Key: key, Modifiers: p.modifiers()})
}

func (p *Page) modifiers() int64 {
	const shift = 8
	if p.shift {
		return shift
	}
	return 0
}

// Type types text into the element that the CSS selector finds. "\r" is the Enter key.
func (p *Page) Type(selector, text string) {
	p.t.Helper()
	run(p, "typing into "+selector, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Click clicks the element that the CSS selector finds, once it is shown.
func (p *Page) Click(selector string) {
	p.t.Helper()
	run(p, "clicking "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// MoveTo moves the pointer.
func (p *Page) MoveTo(at Point) {
	p.t.Helper()
	p.mouse(input.DispatchMouseEventTypeMouseMoved, input.MouseButtonNone, at)
}

// ClickAt clicks the left button.
func (p *Page) ClickAt(at Point) {
	p.t.Helper()
	p.drag(input.MouseButtonLeft, at, at)
}

// RightClickAt clicks the right button.
func (p *Page) RightClickAt(at Point) {
	p.t.Helper()
	p.drag(input.MouseButtonRight, at, at)
}

// Drag moves the pointer with the left button down.
func (p *Page) Drag(from, to Point) {
	p.t.Helper()
	p.drag(input.MouseButtonLeft, from, to)
}

func (p *Page) drag(button input.MouseButton, from, to Point) {
	p.t.Helper()
	p.MoveTo(from)
	p.mouse(input.DispatchMouseEventTypeMousePressed, button, from)
	if to != from {
		p.mouse(input.DispatchMouseEventTypeMouseMoved, button, to)
	}
	p.mouse(input.DispatchMouseEventTypeMouseReleased, button, to)
}

func (p *Page) mouse(event input.DispatchMouseEventType, button input.MouseButton, at Point) {
	p.t.Helper()
	call(p, "using the mouse", input.DispatchMouseEvent,
		input.DispatchMouseEventParams{Type: event, Button: button, X: at.X, Y: at.Y, ClickCount: 1, Modifiers: p.modifiers()})
}
