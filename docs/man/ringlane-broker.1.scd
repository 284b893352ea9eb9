ringlane-broker(1)

; docs/broker.md has the configuration file and the limits.

# NAME

ringlane-broker - serve a Ringlane store to RabbitMQ and Redis Streams clients

# SYNOPSIS

*ringlane-broker* [*--store* _dir_] [*--config* _file_] [*--amqp* _address_]... [*--resp* _address_]... [*--http* _address_]...

*ringlane-broker add-user* _name_ *--config* _file_ [*--vhost* | *--read* | *--write* | *--configure* _pattern_]...

*ringlane-broker shards* ... is what *ringlane shards* runs; see *ringlane*(1).

# DESCRIPTION

The broker speaks AMQP 0-9-1 and RESP on behalf of a store, which local programs use
directly at the same time. It prints its stores and addresses and then *ready*, and logs
to standard error. Over HTTP it serves a JSON API, a web console, */metrics* and
*/health*; see _http.md_ in the manual.

With no users, it listens only on loopback, and admits only processes of its own Unix
user: as *guest* with the password *guest*, or as Redis or HTTP clients with no password.

*add-user* appends a user to the configuration file, which it creates if need be. It asks
for the password, or reads one line if standard input is not a terminal. The user has
every right unless *--read*, *--write* or *--configure* is given. Patterns are as in
*glob*(7).

# OPTIONS

*--store* _dir_
	The store of the virtual host /. The default is as for *ringlane*(1).

*--config* _file_
	Users, the certificate, addresses, virtual hosts and limits. See _broker.md_ in the
	manual.

*--amqp* _address_, *--resp* _address_, *--http* _address_
	Where to listen, instead of port 5672, 6379 or 15672 on loopback: _host_:_port_, or *off*.
	An address that is not loopback needs a user, and has TLS unless it starts with
	*plain:*. One that starts with *tls:* always has TLS.

*--help*, *--version*
	Print that, and exit.

# SIGNALS

*SIGHUP*
	Reload the users and the certificate, and close the connections of users that changed.

*SIGTERM*, *SIGINT*
	Tell the clients, give back their messages, and exit.

# FILES

_/etc/ringlane/broker.conf_, _/var/lib/ringlane_
	The configuration and the store of *ringlane-broker.service*. Members of the group
	*ringlane* share that store.

# EXIT STATUS

0 after a signal, 1 if it could not start, and 2 if the command line is wrong.

# SEE ALSO

*ringlane*(1)
