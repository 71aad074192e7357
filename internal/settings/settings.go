// Package settings is the one way to configure Epicenter: each flag is also an environment variable.
package settings

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// Variable returns the name of a flag's variable: --send-token is EPICENTER_SEND_TOKEN.
func Variable(flag string) string {
	return "EPICENTER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// FromEnvironment sets each flag that was not given from its variable, where that is not empty.
func FromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if value := os.Getenv(Variable(f.Name)); value != "" && !f.Changed && err == nil {
			if err = flags.Set(f.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", Variable(f.Name), err)
			}
		}
	})
	return err
}
