// Package kubeconfig finds a cluster the way kubectl does: from its connection
// flags, from kubeconfig files, or from the pod that the program runs in.
package kubeconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone/internal/text"
)

// Flags are kubectl's connection flags.
type Flags struct {
	path      string
	overrides clientcmd.ConfigOverrides
	flush     atomic.Pointer[func()] // nil until a credential plugin is prepared
}

// Bind defines the flags.
func (f *Flags) Bind(flags *pflag.FlagSet) {
	cluster, user, context := &f.overrides.ClusterInfo, &f.overrides.AuthInfo, &f.overrides.Context
	flags.StringVar(&f.path, "kubeconfig", "", "kubeconfig `file` to use")
	flags.StringVar(&f.overrides.CurrentContext, "context", "", "kubeconfig context to use")
	flags.StringVar(&context.Cluster, "cluster", "", "kubeconfig cluster to use")
	flags.StringVar(&context.AuthInfo, "user", "", "kubeconfig user to use")
	flags.StringVarP(&context.Namespace, "namespace", "n", "", "namespace of the targets")

	flags.StringVarP(&cluster.Server, "server", "s", "", "`URL` of the API server")
	flags.StringVar(&cluster.CertificateAuthority, "certificate-authority", "", "`file` of the server's certificate authority")
	flags.StringVar(&cluster.TLSServerName, "tls-server-name", "", "name to expect in the server's certificate")
	flags.BoolVar(&cluster.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false, "do not check the server's certificate")
	flags.BoolVar(&cluster.DisableCompression, "disable-compression", false, "ask for uncompressed responses")
	flags.StringVar(&f.overrides.Timeout, "request-timeout", "", "time limit for one attempt at a request")

	flags.StringVar(&user.Token, "token", "", "bearer token")
	flags.StringVar(&user.ClientCertificate, "client-certificate", "", "`file` of a client certificate")
	flags.StringVar(&user.ClientKey, "client-key", "", "`file` of the client certificate's key")
	flags.StringVar(&user.Impersonate, "as", "", "user to impersonate")
	flags.StringVar(&user.ImpersonateUID, "as-uid", "", "UID to impersonate")
	flags.StringArrayVar(&user.ImpersonateGroups, "as-group", nil, "`group` to impersonate; may be repeated")
}

// Default sets the context and the namespace, where no flag has.
func (f *Flags) Default(context, namespace string) {
	f.overrides.CurrentContext = cmp.Or(f.overrides.CurrentContext, context)
	f.overrides.Context.Namespace = cmp.Or(f.overrides.Context.Namespace, namespace)
}

// Namespace returns the value of -n, which is empty if it was not given.
func (f *Flags) Namespace() string { return f.overrides.Context.Namespace }

func (f *Flags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = f.path, nil, false
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
}

// Load returns the cluster's configuration, and the namespace to assume. Unlike
// kubectl, it never falls back on localhost:8080.
func (f *Flags) Load() (*rest.Config, string, error) {
	loader := f.loader()
	files, err := loader.RawConfig()
	if err != nil {
		return nil, "", withoutContent(err)
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured: set KUBECONFIG, or give --kubeconfig, --context or --server")
	}
	if err != nil && strings.Contains(err.Error(), "proxy-url") {
		return nil, "", errors.New("a proxy-url in the kubeconfig is not an http, https or socks5 URL; percent-encode any password in it")
	}
	if err != nil {
		return nil, "", withoutKeyPaths(err, append(slices.Collect(maps.Values(files.AuthInfos)), &f.overrides.AuthInfo))
	}
	// clientcmd drops these in a pod, which would act with the pod's own permissions.
	if user := f.overrides.AuthInfo; user.Impersonate != "" || user.ImpersonateUID != "" || len(user.ImpersonateGroups) > 0 {
		if config.Impersonate.UserName == "" {
			config.Impersonate = rest.ImpersonationConfig{UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups}
		}
	}
	namespace, _, err := loader.Namespace()
	if err == nil && config.ExecProvider != nil {
		err = f.preparePlugin(config)
	}
	return config, namespace, err
}

// harmless matches the parts of a parser's error that quote no value: the file, the line, a name and a field.
var harmless = regexp.MustCompile(`config file "[^"]{1,200}"|\bline \d+|duplicate name "[^"]*"|struct field [\w.-]+|illegal base64 data|is a directory|permission denied|no such file`)

// withoutContent returns an error about a file that cannot be parsed, without the credentials that parsers quote.
func withoutContent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	return errors.New(strings.Join(append([]string{"the kubeconfig cannot be read"}, harmless.FindAllString(err.Error(), -1)...), ": "))
}

// withoutKeyPaths returns an error without the paths of the users' keys and tokens, since a credential
// is easily written where its path belongs.
func withoutKeyPaths(err error, users []*api.AuthInfo) error {
	message := err.Error()
	for _, user := range users {
		for field, path := range map[string]string{"client-key": user.ClientKey, "tokenFile": user.TokenFile} {
			if path != "" {
				message = strings.ReplaceAll(message, path, "(the path in "+field+")")
			}
		}
	}
	return errors.New(message)
}

// Files returns the merged kubeconfig files, as they are without the flags.
func (f *Flags) Files() (api.Config, error) { return f.loader().RawConfig() }

// Address returns those of the given flags that say which cluster is meant and
// who is asking, for another command to repeat. No credential is among them.
func (f *Flags) Address() []string {
	cluster, user, context := f.overrides.ClusterInfo, f.overrides.AuthInfo, f.overrides.Context
	var args []string
	add := func(name, value string) {
		if value != "" {
			args = append(args, "--"+name+"="+value)
		}
	}
	add("kubeconfig", absolute(f.path))
	add("context", f.overrides.CurrentContext)
	add("cluster", context.Cluster)
	add("user", context.AuthInfo)
	add("server", withoutLogin(cluster.Server))
	add("certificate-authority", absolute(cluster.CertificateAuthority))
	add("tls-server-name", cluster.TLSServerName)
	add("as", user.Impersonate)
	add("as-uid", user.ImpersonateUID)
	for _, group := range user.ImpersonateGroups {
		add("as-group", group)
	}
	return args
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && path != "" {
		return full
	}
	return path
}

// withoutLogin returns a server's address, which needs no scheme, without its login and query.
func withoutLogin(server string) string {
	server, _, _ = strings.Cut(text.WithoutLogins(server), "?")
	return server[strings.LastIndex(server, "@")+1:]
}
