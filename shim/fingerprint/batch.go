package fingerprint

import "strings"

// BatchJob returns the batch system's ID of the job that an environment belongs to, or nothing.
func BatchJob(environ []string) string {
	for _, name := range []string{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_ENCLOSING_ID", "JOB_ID"} {
		for _, entry := range environ {
			if id, found := strings.CutPrefix(entry, name+"="); found && id != "" {
				return id
			}
		}
	}
	return ""
}
