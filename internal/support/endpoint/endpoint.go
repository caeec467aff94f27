// Package endpoint reads connection settings, and keeps credentials off unencrypted connections.
package endpoint

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// Getenv reads a setting from the environment, less the space that pasting leaves around it.
func Getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Check refuses a URL to which credentials would go in the clear.
func Check(endpoint string) error {
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" {
		return fmt.Errorf("%q is not a URL: write it in full, such as https://host/path", endpoint)
	}
	return checkTLS(parsed)
}

func checkTLS(endpoint *url.URL) error {
	address, _ := netip.ParseAddr(endpoint.Hostname())
	loopback := address.IsLoopback() || endpoint.Hostname() == "localhost"
	if scheme := endpoint.Scheme; scheme == "https" || scheme == "wss" || loopback && (scheme == "http" || scheme == "ws") {
		return nil
	}
	return fmt.Errorf("%s://%s is not encrypted: use TLS, which only loopback addresses may do without", endpoint.Scheme, endpoint.Host)
}

// RoundTripFunc makes a function an http.RoundTripper.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f RoundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// TLSOnly refuses each request that Check would, redirects included.
func TLSOnly(next http.RoundTripper) http.RoundTripper {
	return RoundTripFunc(func(request *http.Request) (*http.Response, error) {
		if err := checkTLS(request.URL); err != nil {
			return nil, err
		}
		return next.RoundTrip(request)
	})
}

// ParsePattern reads the URL of an ingress, in which "*" stands for a subdomain, and returns it in one spelling.
func ParsePattern(text string) (string, error) {
	pattern := strings.TrimSuffix(strings.ToLower(text), "/")
	if !regexp.MustCompile(`^https?://[a-z0-9.-]*\*[a-z0-9.-]*[a-z0-9](:\d{1,5})?$`).MatchString(pattern) {
		return "", fmt.Errorf(`%q is not a URL for an ingress: write one "*" in its host name and no path, `+
			`such as "https://*.preview.example.com"`, text)
	}
	return pattern, nil
}

// CheckPattern refuses what ParsePattern does.
func CheckPattern(text string) error {
	_, err := ParsePattern(text)
	return err
}
