package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"time"
)

const (
	certName = "toolrail-replica"
	// forHeader names the replica that a request is for, since another may have its address by now.
	forHeader = "Toolrail-Replica"
)

// tlsConfig is for both ends. Every replica has the same certificate, and trusts no other.
func (c *Cluster) tlsConfig() (*tls.Config, error) {
	seed, err := c.db.Key("replicas")
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: certName}, DNSNames: []string{certName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(cert)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"},
		ServerName: certName, RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

// errNotSent marks a request that no replica has acted on.
var errNotSent = errors.New("the replica cannot be reached")

// Pings lets either end of a link notice that the other's machine has gone.
var Pings = &http.HTTP2Config{SendPingTimeout: life, PingTimeout: life}

func transport(secure *tls.Config) *http.Transport {
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * time.Second}, Config: secure}
	return &http.Transport{
		ForceAttemptHTTP2: true, HTTP2: Pings, DisableCompression: true, IdleConnTimeout: time.Minute,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", errNotSent, err)
			}
			return conn, nil
		},
	}
}

// A peer is another replica.
type peer struct {
	from        *member
	id, address string
}

// RoundTrip implements [http.RoundTripper] for requests of our own making, which it addresses.
func (p peer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.URL.Scheme, r.URL.Host = "https", p.address
	r.Header.Set(forHeader, p.id)
	resp, err := p.from.client.RoundTrip(r)
	if err == nil && resp.StatusCode == http.StatusMisdirectedRequest {
		return nil, errors.Join(fmt.Errorf("%w: another has its address", errNotSent), resp.Body.Close())
	}
	return resp, err
}

// Admit passes on the requests of other replicas that are meant for this one.
func (c *Cluster) Admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(forHeader) != c.member().id {
			w.WriteHeader(http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
