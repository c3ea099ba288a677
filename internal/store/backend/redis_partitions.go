package backend

import "github.com/worldmesh/worldmesh/internal/store"

// hashTags has one for each partition, and is part of the stored format. The letters put partition n
// among the slots 256n to 256n+255, so that a Redis Cluster's masters get even shares.
var hashTags = [store.Partitions]string{
	"00dq", "01fp", "02ai", "03br", "04bc", "05ax", "06fa", "07dd", "08ea", "09fz", "10ah", "11bs", "12fc", "13db", "14fd", "15da",
	"16fc", "17db", "18ac", "19bx", "20bi", "21ar", "22fk", "23dj", "24bh", "25as", "26fj", "27dk", "28bc", "29ax", "30fj", "31dk",
	"32fk", "33dj", "34fh", "35di", "36ac", "37bx", "38fc", "39db", "40db", "41fc", "42az", "43ba", "44bp", "45ak", "46fr", "47ds",
	"48di", "49fh", "50az", "51ba", "52fq", "53dp", "54fr", "55ds", "56fp", "57dq", "58ap", "59bk", "60bz", "61aa", "62fx", "63dy",
}
