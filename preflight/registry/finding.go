package registry

import (
	"cmp"
	"fmt"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose/pullsecret"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
)

// question is what was asked, and words the answers to it.
type question struct {
	image, registry string
	secret          secret
	// logins are those of the secret that match the image.
	logins []pullsecret.Credential
}

func (q question) malformed(why error) kubegone.Finding {
	return kubegone.Finding{
		Reason:  kubegone.ReasonPullSecretInvalid,
		Message: fmt.Sprintf("the pull secret cannot be used to read %s from the registry %s: %v", q.image, q.registry, why),
		Remedy:  q.newSecret("Create the pull secret again."),
	}
}

func (q question) refusal(v verdict) kubegone.Finding {
	finding := func(reason kubegone.Reason, predicate string, fix kubegone.Remedy) kubegone.Finding {
		return kubegone.Finding{Reason: reason, Message: "the registry " + q.registry + " " + predicate, Remedy: fix}
	}
	switch {
	case v == missing:
		return finding(kubegone.ReasonImageNotFound, "has no image "+q.image,
			q.askAgain("Correct the repository or tag, or push the image."))
	case !q.secret.given:
		return finding(kubegone.ReasonImageAccessDenied, "does not serve "+q.image+" without a login",
			q.newSecret("Check the image's name, and use a pull secret for this registry."))
	case len(q.logins) == 0:
		return finding(kubegone.ReasonPullSecretInvalid, "wants a login for "+q.image+", and the pull secret has "+q.coverage(),
			q.newSecret("Create a pull secret for this registry, spelled as in the image's name."))
	case v == denied:
		return finding(kubegone.ReasonImageAccessDenied, "does not let "+q.tried()+" read "+q.image+", or has no such repository",
			q.askAgain("Check the repository's name, and give the account the right to pull from it."))
	}
	return finding(kubegone.ReasonPullSecretInvalid, "rejected "+q.tried()+" for "+q.image+": the user name or password is wrong, or has expired",
		q.newSecret("Replace the pull secret with one that has a current password."))
}

func (q question) noAnswer(a answer) kubegone.Blocker {
	if a.verdict == throttled {
		return kubegone.Blocker{
			Reason: kubegone.ReasonRegistryRateLimited, Outlook: kubegone.OutlookProgressing,
			Message: fmt.Sprintf("the registry %s is limiting requests, and did not say whether %s can be read", q.registry, q.image),
			Remedy:  q.askAgain("Ask again later, or with an account that has a higher limit."),
		}
	}
	outlook := kubegone.OutlookUnknown
	if a.fix != "" {
		outlook = kubegone.OutlookNeedsAction
	}
	return kubegone.Blocker{
		Reason: kubegone.ReasonRegistryUnreachable, Outlook: outlook,
		Message: fmt.Sprintf("the registry %s could not be asked about %s: %s", q.registry, q.image, a.why),
		Remedy:  q.askAgain(cmp.Or(a.fix, "Check that the registry is up and that this machine can reach it.")),
	}
}

func (q question) tried() string {
	if len(q.logins) == 1 {
		return "the pull secret's login"
	}
	return "the pull secret's " + text.Count(len(q.logins), "matching login")
}

func (q question) coverage() string {
	if registries := q.secret.keyring.Registries(); len(registries) > 0 {
		return "logins only for " + text.Some(registries)
	}
	return "no user name or password (the kubelet uses neither tokens nor credential helpers)"
}

func (q question) newSecret(message string) kubegone.Remedy {
	return remedy.Run(message, "A password on a command line stays in the shell's history.",
		"kubectl", "create", "secret", "docker-registry", "NAME", "--docker-server="+q.registry, "--docker-username=USERNAME", "--docker-password=PASSWORD")
}

func (q question) askAgain(text string) kubegone.Remedy {
	words := []string{"kubegone", "preflight", "--image", q.image}
	if q.secret.given {
		words = append(words, "--pull-secret", "FILE")
	}
	return remedy.Look(text, words...)
}
