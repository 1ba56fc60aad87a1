package testcluster

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// WriteKubeconfig writes the server, credentials and impersonation of config
// to a kubeconfig file. Its one context, "test", has the given default
// namespace, which may be empty.
func WriteKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "test"
	return clientcmd.WriteToFile(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters: map[string]*api.Cluster{name: {
			Server:                   config.Host,
			TLSServerName:            config.ServerName,
			InsecureSkipTLSVerify:    config.Insecure,
			CertificateAuthority:     config.CAFile,
			CertificateAuthorityData: config.CAData,
		}},
		AuthInfos: map[string]*api.AuthInfo{name: {
			Token:                 config.BearerToken,
			TokenFile:             config.BearerTokenFile,
			Username:              config.Username,
			Password:              config.Password,
			ClientCertificate:     config.CertFile,
			ClientCertificateData: config.CertData,
			ClientKey:             config.KeyFile,
			ClientKeyData:         config.KeyData,
			Exec:                  config.ExecProvider,
			AuthProvider:          config.AuthProvider,
			Impersonate:           config.Impersonate.UserName,
			ImpersonateUID:        config.Impersonate.UID,
			ImpersonateGroups:     config.Impersonate.Groups,
			ImpersonateUserExtra:  config.Impersonate.Extra,
		}},
	}, path)
}
