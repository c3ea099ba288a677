package session

// Hosted returns, in no order, the names of the players whose gateway is this node and whose avatars are in the world.
func (d *Directory) Hosted() (names []string) {
	d.eachAtGateway(func(session *Session) {
		if !session.gone.Load() {
			names = append(names, session.Name())
		}
	})
	return names
}
