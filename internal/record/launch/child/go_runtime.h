#pragma once

// Makes this process fit for Go's runtime, which has yet to start, whatever the job has set.
void prepare_go_runtime(void);

// The environment as it was before that.
extern char **mpitrace_job_environment;
extern int mpitrace_job_variables;

// Names a limit under which Go can't run even so, or returns NULL.
const char *limit_too_tight_for_go(void);
