// The commands that look into a job.
#pragma once

int top_command(int argc, char **argv);
int queues_command(int argc, char **argv);
int explain_command(int argc, char **argv);
int set_command(int argc, char **argv);
int report_command(int argc, char **argv);
int finish_command(int argc, char **argv);
int part_command(int argc, char **argv);
