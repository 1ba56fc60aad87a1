package pullsecret

import (
	"errors"
	"regexp"
	"strings"
)

const (
	hub         = "docker.io"
	longestPath = 255
)

var (
	validHost   = regexp.MustCompile(`^(?i:[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*|\[[0-9a-f:]+\])(:\d+)?$`)
	validPath   = regexp.MustCompile(`^[a-z0-9]+(([./_]|__|-+)[a-z0-9]+)*$`)
	validTag    = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	validDigest = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$`)
)

// Image is an image name with its defaults filled in.
type Image struct {
	// Registry is a host, perhaps with a port.
	Registry string
	// Path is the repository within the registry.
	Path string
	// Version is the digest if the name has one, else the tag, else "latest".
	Version string
}

// ParseImage reads an image name as a container runtime does. Its errors do not
// quote the name, since a malformed one may hold a login.
func ParseImage(name string) (Image, error) {
	switch {
	case name == "":
		return Image{}, errors.New("is empty")
	case strings.Contains(name, "://"):
		return Image{}, errors.New("is a URL; write it as HOST/PATH:TAG")
	}
	image := Image{Registry: hub, Version: "latest"}
	name, digest, pinned := strings.Cut(name, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name, image.Version = name[:colon], name[colon+1:]
	}
	image.Path = name
	if first, rest, ok := strings.Cut(name, "/"); ok && isHost(first) {
		image.Registry, image.Path = first, rest
	}
	if image.Registry == hubFallback {
		image.Registry = hub
	}
	if image.Registry == hub && !strings.Contains(image.Path, "/") {
		image.Path = "library/" + image.Path
	}
	switch {
	case pinned && !validDigest.MatchString(digest):
		return Image{}, errors.New("has something other than a digest after its @")
	case !validTag.MatchString(image.Version):
		return Image{}, errors.New("has a malformed tag")
	case !validHost.MatchString(image.Registry):
		return Image{}, errors.New("has a malformed registry host")
	case len(image.Path) > longestPath || !validPath.MatchString(image.Path):
		return Image{}, errors.New("has a repository that is not lower-case letters and digits joined by . _ - or /")
	case pinned:
		image.Version = digest
	}
	return image, nil
}

// Repository returns the full name of image without its tag or digest, which is
// what keys are matched against: "nginx:1" gives "docker.io/library/nginx".
func Repository(image string) (string, error) {
	parsed, err := ParseImage(image)
	if err != nil {
		return "", err
	}
	return parsed.Registry + "/" + parsed.Path, nil
}

// isHost tells a registry from the first part of a path on Docker Hub.
func isHost(part string) bool {
	return part == "localhost" || strings.ContainsAny(part, ".:") || part != strings.ToLower(part)
}
