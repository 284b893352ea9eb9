ringlane(1)

; The reference for the ringlane command. docs/cli.md is the guide by task.

# NAME

ringlane - put, take and inspect messages in a shared-memory queue

# SYNOPSIS

*ringlane* _command_ [_queue_] [_option_...]

*ringlane --version*

# DESCRIPTION

A _store_ is a directory and the shared memory that belongs to it. It holds
_queues_, which give each message to one consumer. There is no daemon. Only
*init* and *create* make a store, and only *create* makes a queue.

A queue's name is any 1 to 255 bytes. Put *--* before a name or body that starts
with a dash. In tables and error messages, each byte that is not printable UTF-8
is shown as \\x and two hexadecimal digits.

A _size_ is a number of bytes, or a number with a unit: K, M, G, T or KiB, MiB,
GiB, TiB (powers of 1024), or KB, MB, GB, TB (powers of 1000). A _duration_ is a
number with ns, us, ms, s, m, h or d, or else 0 or *forever*. Both take fractions,
such as 1.5GiB.

# OPTIONS

These go before or after the command.

*--store* _dir_
	The store. See *ENVIRONMENT* for the default.

*--json*
	Print the result as JSON. See *JSON*. Errors stay text, on standard error.

*-h*, *--help*
	List the commands, or the options of one.

# COMMANDS

## init

Create the store, if the defaults will not do. On a store that exists, raise its
budget. A lower budget is refused, and so is a change to the group, the memory
directory or the NUMA policy.

*--budget* _size_
	The most memory that the store may take, from 1MiB to 256GiB. It is taken
	on demand. Default: half of the memory file system, at most 4GiB.

*--group* _group_
	A Unix group, by name or number, that may use the store. Default: only its
	owner may.

*--memory-dir* _dir_
	The directory for the memory file. Default: /dev/shm.

*--numa* *bind*|*interleave*, *--numa-nodes* _nodes_
	Place the memory on these NUMA nodes, such as 0-1,3 (default: all). The
	kernel may decline; *info* shows where the memory is.

*--prefault*, *--huge-pages*
	Take the whole budget from the system now; with *--huge-pages*, ask for it
	in transparent huge pages.

## create _queue_ --memory

Create a queue, and the store if there is none. If the queue exists, succeed
unless a setting that was given differs from its own. A message counts against
the limits until it is acked.

*--memory*
	The queue survives the death of any process, but not a reboot. Required:
	this version has no durable queues.

*--max-messages* _n_, *--max-bytes* _size_
	Exact limits on the number of messages and the total size of their bodies.
	Default: none.

*--max-memory* _size_
	The queue's share of the budget, overhead included; at least 128KiB. An
	empty queue accepts one message that is larger. Default: half of the budget.

*--drop-oldest*
	At a limit, discard and count the oldest ready message. By default the
	producer waits.

*--alignment* _size_
	Bodies of at least this size start at a multiple of it in memory: a power
	of two up to 4096.

## put _queue_ [_body_]

Put _body_, or else all of standard input, as one message of up to 1GiB, byte for
byte. If there is no room, say once on standard error what is using it, and wait.

*--lines*
	Put each line of standard input as a message, as soon as it is whole. An
	empty line is an empty message, and the last line needs no newline. A line
	ends at LF. One CR at its end is removed, and so is a UTF-8 byte-order mark
	at the start of the input. UTF-16 and UTF-32 are refused before anything is
	put. After a failure or a signal, *put* names the first line that it did
	not put.

*--raw*
	With *--lines*, split at LF and change or refuse nothing.

*--timeout* _duration_
	Fail if a message has waited this long for room.

*--no-wait*
	The same as *--timeout 0*.

## take _queue_

Print a message, followed by a newline, and ack it. Bodies are not escaped: use
*--raw* or *--json* for those that may hold newlines.

A message is acked only once its last byte has been written. After a failed
write the rest stay in the queue, and those that were taken count one more
attempt. If *take* is killed, it may have printed messages that are delivered
again. Bytes that a pipe accepted count as written, even if nobody reads them: use
*-n* rather than *head*(1).

*-n*, *--count* _n_
	Take up to _n_ messages. Getting fewer is a success, unless it is none.

*--all*
	Take messages until none is ready. Getting none is a success.

*--wait* _duration_
	Wait this long for each message. The wait for the first includes waiting
	for the store and the queue to be created.

*--raw*
	Print the bodies exactly, with nothing between or after them.

## ls

List the queues by name, with their ready and taken messages, memory and open
handles.

## stat _queue_

Show a queue's counts and settings. They are exact while it is quiet.

*name*, *ready*, *taken*, *delayed*, *buried*
	Messages in each state. This version never delays or buries one.

*body_bytes*, *memory_bytes*
	The size of their bodies, and what they count against the queue's share.

*handles*, *waiting_consumers*, *waiting_producers*
	Who has the queue open.

*total_put*, *total_acked*, *total_redelivered*, *total_dropped*
	Since the queue was created.

*durable*, *drop_oldest*, *max_messages*, *max_bytes*, *max_memory_bytes*, *alignment*
	Its settings; null where there is no limit.

## info

Show the store's memory, clients and settings.

*path*, *memory_file*, *log_dir*, *layout_version*
	Where it is. *log_dir* is null: memory queues have no log.

*budget_bytes*, *backed_bytes*, *used_bytes*, *max_body_bytes*
	What it may take, has taken from the system, and has in use; and the largest
	body that the budget could hold.

*clients*, *queues*
	How many there are. This command is one of the clients.

*owner*, *group*
	Numeric ids; *group* is null if the store is its owner's alone.

*numa_policy*, *numa_nodes*, *numa_node_bytes*
	The placement asked for, and the memory on each node, from a sample of pages.

## check

Verify the store, which may be in use. Print "ok", or a line for each fault. A
queue that nobody has open is audited in full.

## gc

Remove memory files that nobody has open and whose store's directory is gone,
and print a line for each. It concerns every store, whatever *--store* says. A
store that was moved looks gone until it has been opened at its new path.

*--memory-dir* _dir_
	Where to look. Default: /dev/shm.

*--all-namespaces*
	Also judge files that were made in another mount namespace, such as a
	container's. Their stores look gone unless they have the same path here, so
	try *--dry-run* first.

*--dry-run*
	List the files, and remove nothing.

## drop _queue_

Remove a queue and its messages. Those waiting on it fail.

## destroy --yes

Remove the store and its memory, damaged or not. This fails while a client is
attached. Other files in the store's directory are left alone.

# JSON

Each command prints one line, except *take*, which prints one for each message.

*init*, *info*
	An object with the keys listed under *info*.

*create*, *stat*, *ls*
	An object with the keys listed under *stat*; from *ls*, an array of them.

*put*
	{"put": _count_, "id": _id_}, with no id under *--lines*. The count is also
	printed when *put* fails part of the way through.

*take*
	{"id": _id_, "attempt": _n_, "size_bytes": _n_, "body": _text_}

*check*
	{"ok": _boolean_, "faults": [_text_...]}

*gc*
	{"dry_run": _boolean_, "orphans": [{"memory_file", "store_path", "backed_bytes"}...]}

*drop*, *destroy*
	{"dropped": true}, {"destroyed": true}

Ids are strings of digits, since many JSON readers round 64-bit numbers. A body
that is not UTF-8 comes as *body_base64* in place of *body*. A name or path that is
not UTF-8 comes escaped, with its exact bytes beside it, as in *name_base64*.

# SIGNALS

On SIGINT or SIGTERM, *put* stops reading and waiting. *take* finishes the message
that it is writing, if it can within a second, acks what it wrote and releases
the rest. Both then die of the signal, which a shell shows as 130 or 143.

# EXIT STATUS

*0*
	Success.

*1*
	A failure that is not listed below.

*2*
	The command line is wrong.

*3*
	There is no such store, queue or memory directory, or the queue was dropped.

*4*
	*take* got no message (it says nothing), or *put* found no room in time.

*5*
	The store is damaged.

# ENVIRONMENT

*RINGLANE_STORE*
	The default store. Without it, that is _ringlane_ under *XDG_STATE_HOME*, or
	else under _~/.local/state_.
