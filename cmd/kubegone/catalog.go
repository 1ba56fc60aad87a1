package main

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubegone/kubegone"
)

func bindCatalogs(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVar(paths, "catalog", nil, "`file` of your own finalizers, keep markers, links and order, of up to 1 MiB; may be repeated")
	complete(cmd, "catalog", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
}

// addCatalogs gives the cluster's client the files of --catalog. A later file wins.
func (a *app) addCatalogs(ctx context.Context, cluster *cluster, paths []string) error {
	for _, path := range paths {
		file, err := a.readFile(ctx, "--catalog", path, smallFile)
		if err != nil {
			return err
		}
		if full, err := filepath.Abs(path); err == nil && path != stdinPath {
			path = full
		}
		a.catalogs = append(a.catalogs, path)
		cluster.client, err = cluster.client.WithCatalog(file)
		if err != nil {
			return invalid("--catalog: %s: %s", path, strings.TrimPrefix(err.Error(), kubegone.ErrInvalidInput.Error()+": the catalog: "))
		}
	}
	return nil
}
