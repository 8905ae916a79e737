// slurm.conf, gres.conf and topology.conf share one syntax: a record of KEY=VALUE words on each line.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "calibrate/import/readers.hpp"
#include "core/format/ranges.hpp"
#include "core/limits.hpp"

namespace gputwin {
namespace {

using Hosts = std::vector<std::string>;

struct Record {
  std::size_t line = 0;
  /// Its first key. Keys are in lower case.
  std::string kind;
  std::map<std::string, std::string> values;
  /// A key that it gives twice.
  std::string repeated;

  [[nodiscard]] bool has(const std::string& key) const { return values.contains(key); }
  [[nodiscard]] std::string at(const std::string& key) const { return has(key) ? values.at(key) : ""; }
};

Record parse_record(std::string_view text, std::size_t line) {
  Record record{.line = line};
  while (!(text = trimmed(text)).empty()) {
    const std::size_t equals = text.find('=');
    const std::string key = lower_case(trimmed(text.substr(0, equals)));
    if (record.kind.empty()) record.kind = key;
    if (equals == std::string_view::npos) break;
    text = trimmed(text.substr(equals + 1));
    const bool quoted = text.starts_with('"');
    if (quoted) text.remove_prefix(1);
    const std::size_t end = std::min(text.find_first_of(quoted ? "\"" : " \t"), text.size());
    if (!record.values.emplace(key, text.substr(0, end)).second) record.repeated = key;
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return record;
}

std::vector<Record> records_of(const ToolOutput& output) {
  std::vector<Record> records;
  const auto& lines = output.lines();
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const std::size_t first = at;
    std::string text(trimmed(lines[at].substr(0, lines[at].find('#'))));
    while (text.ends_with('\\') && at + 1 < lines.size()) {
      text.back() = ' ';
      ++at;
      text += trimmed(lines[at].substr(0, lines[at].find('#')));
    }
    if (!text.empty()) records.push_back(parse_record(text, first));
  }
  return records;
}

bool is_gres(const Record& record) {
  return (record.kind == "nodename" || record.kind == "name") && record.has("name");
}

class Reader {
 public:
  explicit Reader(const ToolOutput& output) : output_(output) {}

  Findings read() {
    std::vector<Record> partitions;
    for (const Record& record : records_of(output_)) {
      if (!record.repeated.empty()) output_.fail(record.line, printable(record.repeated) + " is given twice; keep one");
      if (is_gres(record)) {
        read_gres(record);
      } else if (record.kind == "nodename" && !record.has("autodetect")) {
        read_nodes(with_defaults(record));
      } else if (record.kind == "nodeset") {
        read_set(record);
      } else if (record.kind == "partitionname") {
        partitions.push_back(with_defaults(record));
      } else if (record.kind == "switchname" || record.kind == "blockname") {
        findings_.kind = "topology.conf";
        if (record.has("nodes")) findings_.leaves.push_back(hosts_in(record, "nodes"));
      } else if (record.kind.starts_with("include ")) {
        findings_.notes.push_back(
            fmt::format("line {}: an Include is not followed; name that file too", record.line + 1));
      }
    }
    for (const Record& partition : partitions) read_partition(partition);
    for (const std::string& host : order_) findings_.nodes.push_back(nodes_.at(host));
    return std::move(findings_);
  }

 private:
  /// A record named DEFAULT gives the defaults of those that follow it.
  Record with_defaults(Record record) {
    Record& defaults = defaults_[record.kind];
    record.values.insert(defaults.values.begin(), defaults.values.end());
    if (lower_case(record.at(record.kind)) != "default") return record;
    defaults = record;
    return {};
  }

  /// A short line can stand for a million hosts, so all that the lines stand for is bounded.
  void count_mentions(const Record& record, std::size_t hosts) {
    constexpr std::size_t most = std::size_t{4} * limits::gpus;
    mentions_ += hosts;
    if (mentions_ > most)
      output_.fail(record.line, fmt::format("the lines name over {} hosts in all; list fewer", most));
  }

  Hosts hosts_in(const Record& record, const std::string& key) {
    if (record.at(key).empty()) return {};
    auto hosts = expand_hosts(record.at(key), limits::gpus);
    if (!hosts || contains(record.at(key), " ")) {
      output_.fail(record.line,
                   fmt::format(R"({} is not a list of hosts, or has over {}; write it like "g[001-004],g010")", key,
                               limits::gpus));
    }
    count_mentions(record, hosts->size());
    return *std::move(hosts);
  }

  /// `total` is that of one kind of record, as slurm.conf and gres.conf list the same GPUs.
  void count_gpus(const Record& record, std::size_t gpus, std::size_t& total) const {
    total += gpus;
    if (total > limits::gpus)
      output_.fail(record.line, fmt::format("a cluster may have {} GPUs; list fewer", limits::gpus));
  }

  [[nodiscard]] int count_in(const Record& record, std::string_view what, std::string_view text, int most) const {
    const auto count = whole_number(text, most);
    if (!count) output_.fail(record.line, fmt::format("write {} as a whole number up to {}", what, most));
    return *count;
  }

  NodeFacts& node(const std::string& host) {
    const auto [found, is_new] = nodes_.try_emplace(host);
    if (is_new) order_.push_back(host);
    if (is_new && !host.empty()) found->second.hosts = {host};
    if (order_.size() > limits::gpus)
      output_.fail(fmt::format("a cluster may have {} nodes; list fewer", limits::gpus));
    return found->second;
  }

  void add_gpus(const Record& record, std::string_view type, int count, NodeFacts& facts) {
    if (type.size() > limits::host_name_bytes) output_.fail(record.line, "this type of GPU is no name; shorten it");
    if (contains(type, "g.") && type.ends_with("gb")) {
      const std::string note = fmt::format(
          R"(MIG slices such as {} are not counted as GPUs; add their cards, and a "mig" layout)", printable(type));
      if (std::ranges::count(findings_.notes, note) == 0) findings_.notes.push_back(note);
      return;
    }
    facts.gpus.insert(facts.gpus.end(), count, std::string(type));
    if (facts.gpus.size() > limits::gpus_per_node)
      output_.fail(record.line, "this gives a node too many GPUs; check the counts");
  }

  /// Gres is a list of name[:type][:no_consume]:count, perhaps with sockets in brackets.
  void read_gres_list(const Record& record, NodeFacts& facts) {
    const std::string list = record.at("gres");
    for (const std::string_view item : split(list, ",")) {
      Words parts = split(item.substr(0, item.find('(')), ":");
      std::erase(parts, "no_consume");
      if (parts.empty() || lower_case(parts[0]) != "gpu") continue;
      const bool counted =
          parts.size() > 2 || (parts.size() == 2 && parts[1].find_first_not_of("0123456789") == std::string_view::npos);
      const int count = counted ? count_in(record, "the number of GPUs", parts.back(), limits::gpus_per_node) : 1;
      add_gpus(record, parts.size() > (counted ? 2U : 1U) ? parts[1] : "", count, facts);
    }
  }

  void read_nodes(const Record& record) {
    constexpr int most_cpus = 1 << 20;
    const auto number = [&](const std::string& key) {
      return record.has(key) ? std::max(1, count_in(record, key, record.at(key), most_cpus)) : 1;
    };
    NodeFacts facts;
    read_gres_list(record, facts);
    const double cores = 1.0 * number("sockets") * number("boards") * number("socketsperboard") *
                         number("corespersocket") * number("threadspercore");
    const std::string count = record.has("procs") ? "procs" : "cpus";
    facts.cpus = record.has(count) ? number(count) : static_cast<int>(std::min<double>(cores, most_cpus));
    if (record.has("realmemory"))
      facts.memory = mebibytes(std::max(1, count_in(record, "RealMemory", record.at("realmemory"), 1 << 30)));
    const std::string features = record.at("feature") + "," + record.at("features");
    const Hosts hosts = hosts_in(record, "nodename");
    if (const std::string state = lower_case(record.at("state")); state == "future" || state == "cloud") {
      findings_.notes.push_back(
          fmt::format("line {}: these {} nodes are counted; remove any that you do not have", record.line + 1, state));
    }
    count_gpus(record, hosts.size() * facts.gpus.size(), gpus_of_nodes_);
    count_mentions(record, hosts.size() * split(features, ",").size());
    for (const std::string& host : hosts) {
      if (!described_.insert(host).second) output_.fail(record.line, printable(host) + " is given twice; keep one");
      facts.hosts = {host};
      node(host) = facts;
      for (const std::string_view feature : split(features, ",")) with_feature_[std::string(feature)].push_back(host);
    }
  }

  void read_gres(const Record& record) {
    findings_.kind = "gres.conf";
    if (lower_case(record.at("name")) != "gpu") return;
    int count = record.has("file") ? static_cast<int>(hosts_in(record, "file").size()) : 1;
    if (record.has("count")) count = count_in(record, "Count", record.at("count"), limits::gpus_per_node);
    const Hosts hosts = record.has("nodename") ? hosts_in(record, "nodename") : Hosts(1);
    count_gpus(record, hosts.size() * count, gpus_of_gres_);
    for (const std::string& host : hosts) add_gpus(record, record.at("type"), count, node(host));
  }

  void read_set(const Record& record) {
    Hosts& hosts = sets_[record.at("nodeset")] = hosts_in(record, "nodes");
    const Hosts& featured = with_feature_[record.at("feature")];
    count_mentions(record, featured.size());
    hosts.insert(hosts.end(), featured.begin(), featured.end());
  }

  void read_partition(const Record& record) {
    std::set<std::string> members;
    for (const std::string& name : hosts_in(record, "nodes")) {
      const Hosts single{name};
      const Hosts& listed = sets_.contains(name) ? sets_.at(name) : single;
      const Hosts& hosts = name == "ALL" ? order_ : listed;
      if (&hosts != &single) count_mentions(record, hosts.size());
      members.insert(hosts.begin(), hosts.end());
    }
    for (const std::string& host : members) node(host).partitions.push_back(record.at("partitionname"));
  }

  const ToolOutput& output_;
  Findings findings_{.kind = "slurm.conf"};
  std::map<std::string, Record> defaults_;
  /// Under an empty name, what a gres.conf says of whichever node it is on.
  std::map<std::string, NodeFacts> nodes_;
  Hosts order_;
  std::set<std::string> described_;
  std::size_t mentions_ = 0;
  std::size_t gpus_of_nodes_ = 0;
  std::size_t gpus_of_gres_ = 0;
  std::map<std::string, Hosts> sets_;
  std::map<std::string, Hosts> with_feature_;
};

}  // namespace

bool is_slurm_config(const ToolOutput& output) {
  const std::set<std::string_view> kinds{"nodename",  "partitionname", "switchname",
                                         "blockname", "autodetect",    "clustername"};
  return std::ranges::any_of(records_of(output), [&](const Record& record) {
    return !record.values.empty() && (kinds.contains(record.kind) || is_gres(record));
  });
}

Findings read_slurm_config(const ToolOutput& output) { return Reader(output).read(); }

}  // namespace gputwin
