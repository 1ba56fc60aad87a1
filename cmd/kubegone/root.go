package main

import (
	"github.com/spf13/cobra"
)

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: programName,
		Long: `Delete Kubernetes objects within one deadline. Either they are gone, or you are
told why not, down to the thing that has to change.

Exit codes:
  0  done                    4  objects are still present
  1  any other failure       5  the cluster could not be reached or read
  2  bad input               6  a Job failed or cannot run
  3  refused                 130, 143  stopped by a signal, after the report

The cluster is found as kubectl finds it: by the flags below, KUBECONFIG, or a
pod's own credentials. A credential plugin runs only if kubectl's kuberc allows
it. A suggested command repeats the connection flags, but never a credential.

The report goes to standard output, and progress to standard error. NO_COLOR
turns colour off. An empty value, such as -n "", is always bad input.

Linked onto the PATH as kubectl-gone, this program runs as "kubectl gone". A
second link, kubectl_complete-gone, gives that completion.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		Version:       buildVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.connection.Bind(root.PersistentFlags())
	a.completeConnection(root)
	// So that even an unknown command can be answered in JSON.
	a.bindFormat(root)
	root.Flags().Lookup("output").Hidden = true

	root.AddCommand(a.deleteCommand(), a.waitCommand(), a.whyCommand(), a.scanCommand(), a.preflightCommand(), a.releaseCommand(), a.versionCommand())
	cobra.AddTemplateFunc("flagHelp", flagHelp)
	root.SetUsageTemplate(usageTemplate)
	return root
}
