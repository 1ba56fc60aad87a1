// Package distributions has only tests. They give a cluster the habits of real
// distributions: aggregated APIs that cut corners, projects, and a tight limit on
// requests.
package distributions
