// A record's id is "context ENDPOINT NAME".
#include "proxy/channel/contexts.h"

#include <algorithm>

namespace rmproxy::channel {
namespace {

std::string id_of(const std::string& endpoint, const std::string& name) {
  return "context " + endpoint + ' ' + name;
}

bool is_held(const wss::Context& context) { return !context.token.empty(); }

}  // namespace

wss::ContextPtr Contexts::named(const std::string& endpoint, const std::string& name) {
  const std::lock_guard lock(mutex_);
  auto& entries = books_[endpoint].by_name;
  const auto found = entries.find(name);
  if (found == entries.end()) return nullptr;
  found->second.last_use = ++uses_;
  return found->second.context;
}

wss::ContextPtr Contexts::held_with(const std::string& endpoint, const std::string& identifier) {
  const std::lock_guard lock(mutex_);
  const Book& book = books_[endpoint];
  const auto found = book.held_names.find(identifier);
  return found == book.held_names.end() ? nullptr : book.by_name.at(found->second).context;
}

wss::ContextPtr Contexts::last_used_by(const std::string& endpoint, std::string_view caller) {
  const std::lock_guard lock(mutex_);
  Entry last;
  for (const auto& [name, entry] : books_[endpoint].by_name) {
    const bool is_its = !is_held(*entry.context) && entry.context->caller == caller;
    if (is_its && entry.last_use > last.last_use) last = entry;
  }
  return last.context;
}

void Contexts::enter(Book& book, const std::string& name, wss::ContextPtr context, Instant until) {
  strike(book, name);
  is_held(*context) ? void(book.held_names[context->identifier] = name)
                    : void(++book.issued[context->caller]);
  book.by_name[name] = {std::move(context), until, ++uses_};
  book.first_expiry = std::min(book.first_expiry, until);
}

void Contexts::strike(Book& book, const std::string& name) {
  const auto entry = book.by_name.extract(name);
  if (!entry) return;
  const wss::Context& context = *entry.mapped().context;
  if (is_held(context)) {
    book.held_names.erase(context.identifier);
  } else if (--book.issued[context.caller] == 0) {
    book.issued.erase(context.caller);
  }
}

void Contexts::keep(const std::string& endpoint, const std::string& name,
                    const wss::ContextPtr& context, Instant until) {
  const std::lock_guard lock(mutex_);
  unsaved_.add(store::SecurityRecord{id_of(endpoint, name), endpoint, to_text(*context), until});
  enter(books_[endpoint], name, context, until);
  if (!is_held(*context)) make_room(endpoint, context->caller);
}

// A tenth at a time, since finding them takes a look at all.
void Contexts::make_room(const std::string& endpoint, const std::string& caller) {
  Book& book = books_[endpoint];
  if (book.issued[caller] <= max_per_caller) return;
  const auto is_its = [&](const Entry& each) {
    return !is_held(*each.context) && each.context->caller == caller;
  };
  std::vector<std::uint64_t> uses;
  for (const auto& [name, entry] : book.by_name) {
    if (is_its(entry)) uses.push_back(entry.last_use);
  }
  std::ranges::sort(uses);
  drop_where(endpoint, [&](const Entry& each) {
    return is_its(each) && each.last_use < uses[max_per_caller / 10];
  });
}

void Contexts::drop(const std::string& endpoint, const std::string& name) {
  const std::lock_guard lock(mutex_);
  strike(books_[endpoint], name);
  unsaved_.add(store::Erase<store::SecurityRecord>{id_of(endpoint, name)});
}

void Contexts::drop_held(const std::string& endpoint, const std::string& identifier) {
  const std::lock_guard lock(mutex_);
  drop_where(endpoint, [&](const Entry& each) {
    return is_held(*each.context) && each.context->identifier == identifier;
  });
}

void Contexts::drop_where(const std::string& endpoint,
                          const std::function<bool(const Entry&)>& test) {
  Book& book = books_[endpoint];
  std::vector<std::string> names;
  book.first_expiry = never;
  for (const auto& [name, entry] : book.by_name) {
    test(entry) ? names.push_back(name)
                : void(book.first_expiry = std::min(book.first_expiry, entry.until));
  }
  for (const std::string& name : names) {
    strike(book, name);
    unsaved_.add(store::Erase<store::SecurityRecord>{id_of(endpoint, name)});
  }
}

std::shared_ptr<const Contexts::Negotiation> Contexts::join_negotiation(
    const std::string& endpoint, const std::string& name, std::function<void()> resume) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] =
      negotiations_.emplace(id_of(endpoint, name), std::make_shared<Negotiation>());
  if (is_new) return nullptr;
  if (resume) entry->second->waiting.push_back(std::move(resume));
  return entry->second;
}

void Contexts::end_negotiation(const std::string& endpoint, const std::string& name,
                               Setback failure) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Negotiation> ended = negotiations_.extract(id_of(endpoint, name)).mapped();
  ended->failure = std::move(failure);
  const auto waiting = std::exchange(ended->waiting, {});
  lock.unlock();
  for (const auto& resume : waiting) resume();
}

void Contexts::forget_waiting() {
  std::vector<std::function<void()>> all;  // They go once the lock is free.
  const std::lock_guard lock(mutex_);
  for (const auto& [id, negotiation] : negotiations_) {
    std::ranges::move(std::exchange(negotiation->waiting, {}), std::back_inserter(all));
  }
}

void Contexts::restore(const std::vector<store::SecurityRecord>& records, bool is_all) {
  const std::lock_guard lock(mutex_);
  if (is_all) books_.clear();
  for (const store::SecurityRecord& record : records) {
    const std::string prefix = id_of(record.endpoint, {});
    if (!record.id.starts_with(prefix)) continue;
    if (std::optional<wss::Context> context = wss::context_in(record.value)) {
      enter(books_[record.endpoint], record.id.substr(prefix.size()),
            std::make_shared<const wss::Context>(std::move(*context)), record.expires_at);
    }
  }
}

void Contexts::expire(Instant now, const Owns& owns) {
  const std::lock_guard lock(mutex_);
  std::erase_if(books_, [&](const auto& entry) { return !owns(entry.first); });
  for (const auto& [endpoint, book] : books_) {
    if (book.first_expiry < now)
      drop_where(endpoint, [&](const Entry& each) { return each.until < now; });
  }
}

}  // namespace rmproxy::channel
