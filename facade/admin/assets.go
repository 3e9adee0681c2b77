package admin

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
)

//go:embed assets
var files embed.FS

// The system's own table may give scripts a type that browsers refuse.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

type asset struct {
	content           []byte
	contentType, etag string
}

var assets = func() map[string]*asset {
	byName := map[string]*asset{}
	entries, _ := files.ReadDir("assets") // embedded, so it is there
	for _, entry := range entries {
		content, _ := files.ReadFile("assets/" + entry.Name())
		byName[entry.Name()] = &asset{content, contentTypes[path.Ext(entry.Name())], fmt.Sprintf(`"%.8x"`, sha256.Sum256(content))}
	}
	return byName
}()

func (a *asset) serve(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", a.contentType)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", a.etag)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(a.content))
	return nil
}

// servePage first sees to the trailing slash that the page's relative links need.
func servePage(w http.ResponseWriter, r *http.Request) error {
	asked, err := url.ParseRequestURI(r.RequestURI) // which StripPrefix leaves alone
	if err != nil {
		asked = r.URL // the request was made up in this process
	}
	if p := asked.EscapedPath(); p != "" && !strings.HasSuffix(p, "/") {
		// Relative, unlike http.Redirect's, so that it holds behind a proxy too.
		w.Header().Set("Location", "./"+path.Base(p)+"/"+(&url.URL{RawQuery: asked.RawQuery}).String())
		w.WriteHeader(http.StatusFound)
		return nil
	}
	return assets["index.html"].serve(w, r)
}
