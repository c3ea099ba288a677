// Package procstat measures what this process costs.
package procstat
