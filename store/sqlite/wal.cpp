#include "store/sqlite/wal.h"

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstring>
#include <fstream>

namespace rmproxy::store::sqlite {
namespace {

// As in https://www.sqlite.org/fileformat2.html
using Word = boost::endian::big_uint32_t;
using WordPair = std::array<Word, 2>;
constexpr std::uint32_t wal_page_size = 4096;
constexpr std::uint32_t little_endian_magic = 0x377f0682;
constexpr std::size_t application_id_word = 17;
using Page = std::array<Word, wal_page_size / sizeof(Word)>;

struct WalHeader {
  Word magic = little_endian_magic;
  Word version = 3007000;
  Word page_size = wal_page_size;
  Word checkpoints = 0;
  WordPair salt{};
  WordPair sum{};
};

struct Frame {
  Word page_number;
  Word pages_after_commit;
  WordPair salt;
  WordPair sum;
  Page page;
};

template <typename Part>
bool read_part(std::istream& file, Part& part) {
  return static_cast<bool>(file.read(reinterpret_cast<char*>(&part), sizeof part));
}

template <typename Part>
void write_part(std::ostream& file, std::streamoff offset, const Part& part) {
  file.seekp(offset).write(reinterpret_cast<const char*>(&part), sizeof part).flush();
}

WordPair add_to_sum(WordPair sum, const void* data, std::size_t size) {
  for (std::size_t at = 0; at < size; at += sizeof(WordPair)) {
    std::array<boost::endian::little_uint32_t, 2> words{};
    std::memcpy(&words, static_cast<const char*>(data) + at, sizeof words);
    sum[0] += words[0] + sum[1];
    sum[1] += words[1] + sum[0];
  }
  return sum;
}

WordPair sum_of(const WalHeader& header) {
  return add_to_sum({}, &header, sizeof header - sizeof header.sum);
}

WordPair sum_of(const Frame& frame, const WordPair& before) {
  return add_to_sum(add_to_sum(before, &frame, sizeof(WordPair)), &frame.page, sizeof frame.page);
}

Generation generation_on(const Page& first) {
  return Generation{first[application_id_word].value()};
}

Generation generation_in_file(const std::filesystem::path& database) {
  std::ifstream file(database, std::ios::binary);
  Page first{};
  read_part(file, first);
  return generation_on(first);
}

// Calls `use` with the generation after each commit that SQLite will accept, until it says false.
template <typename Use>
void for_each_generation(const std::filesystem::path& database, const Use& use) {
  std::ifstream file(database.string() + "-wal", std::ios::binary);
  WalHeader header;
  if (!read_part(file, header) || header.sum != sum_of(header)) return;
  WordPair sum = header.sum;
  std::optional<Generation> generation;
  for (Frame frame{}; read_part(file, frame); sum = frame.sum) {
    if (frame.salt != header.salt || frame.sum != sum_of(frame, sum)) return;
    if (frame.page_number == 1) generation = generation_on(frame.page);
    if (frame.pages_after_commit != 0 && generation && !use(*generation)) return;
  }
}

}  // namespace

bool is_older_than_its_wal(const std::filesystem::path& database) {
  bool is_older = false;
  for_each_generation(database, [&](Generation first) {
    is_older = first - generation_in_file(database) > 1;
    return false;
  });
  return is_older;
}

Generation readable_generation(const std::filesystem::path& database) {
  Generation newest = generation_in_file(database);
  for_each_generation(database, [&](Generation next) {
    newest = next;
    return true;
  });
  return newest;
}

void reseal_wal(const std::filesystem::path& database) {
  std::fstream file(database.string() + "-wal", std::ios::in | std::ios::out | std::ios::binary);
  WalHeader found;
  Frame frame{};
  if (!read_part(file, found) || !read_part(file, frame)) return;
  WalHeader header{.salt = found.sum == sum_of(found) ? found.salt : frame.salt};
  WordPair sum = header.sum = sum_of(header);
  write_part(file, 0, header);
  for (std::streamoff at = sizeof header; read_part(file.seekg(at), frame); at += sizeof frame) {
    // A frame from before the log was last started over has neither half of the salt.
    if (frame.salt[0] != header.salt[0] && frame.salt[1] != header.salt[1]) return;
    frame.salt = header.salt;
    sum = frame.sum = sum_of(frame, sum);
    write_part(file, at, frame);
  }
}

}  // namespace rmproxy::store::sqlite
