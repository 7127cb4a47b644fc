package text

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// ID returns up to 26 random letters and digits, in lower case. Each is worth five bits.
func ID(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Sum returns the SHA-256 of some data, as 64 hexadecimal digits.
func Sum[T ~string | ~[]byte](data T) string {
	sum := sha256.Sum256([]byte(data))
	return hex.EncodeToString(sum[:])
}
