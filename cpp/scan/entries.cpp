#include "scan/entries.h"

#include <algorithm>

#include "scan/plain_entries.h"

namespace feedline {
namespace {

constexpr int64_t kNoQid = -1;

bool ends_record(char c) { return c == '\n' || c == '\r' || c == '#'; }
bool ends_entry(char c) { return c == ' ' || ends_token(c) || c == '#'; }

[[noreturn]] void fail_value(Parsed parsed, const char* token, const char* value, Column& column) {
  if (parsed == Parsed::kTooLarge) fail_too_large(token_at(value), column);
  fail_expected("a number after " + quoted({token, value}), token_at(value));
}

// What the three formats share: the entries that end a line.
class EntryScanner : public Scanner {
 protected:
  void add_entries(Type real, Type id, bool with_fields) {
    read_plain_ = plain_entries(real, id, with_fields);
    offsets_ = &add_offsets();
    if (with_fields) fields_ = &add_ragged("fields", id, *offsets_);
    ids_ = &add_ragged("ids", id, *offsets_);
    values_ = &add_ragged("values", real, *offsets_);
  }

  static const char* read_label(const char* at, Column& labels) {
    const char* token = at;
    const Parsed parsed = labels.read_real(at);
    if (parsed == Parsed::kTooLarge) fail_too_large({token, at}, labels);
    if (parsed != Parsed::kOk || !ends_entry(*at)) fail_expected("a label", token_at(token));
    return at;
  }

  [[gnu::always_inline]] static const char* read_value(const char* token, const char* value,
                                                       Column& column) {
    const char* at = value;
    const Parsed parsed = column.read_real(at);
    if (parsed != Parsed::kOk || !ends_entry(*at)) fail_value(parsed, token, value, column);
    return at;
  }

  void read_entries(const char* at, const char* end) {
    if (read_plain_) at = read_plain_(skip_blanks(at), end, fields_, *ids_, *values_);
    while (!ends_record(*(at = skip_blanks(at)))) {
      const char* token = at;
      if (fields_) at = read_key(token, at, *fields_);
      at = read_value(token, read_key(token, at, *ids_), *values_);
    }
    end_row(*offsets_, *ids_);
  }

  [[noreturn]] virtual void fail_entry(std::string_view token) const = 0;

  Column* offsets_ = nullptr;
  Column* fields_ = nullptr;
  Column* ids_ = nullptr;
  Column* values_ = nullptr;

 private:
  [[gnu::always_inline]] const char* read_key(const char* token, const char* key, Column& column) {
    const char* at = key;
    const Parsed parsed = column.read_id(at);
    if (parsed == Parsed::kNoNumber || *at != ':') fail_entry(token_at(token));
    if (parsed == Parsed::kTooLarge) fail_too_large({key, at}, column);
    return at + 1;
  }

  PlainEntries read_plain_ = nullptr;
};

class Libsvm final : public EntryScanner {
 public:
  Libsvm(Type real, Type id, LibsvmOptions options) : options_(options) {
    if (options.multilabel) label_offsets_ = &add_offsets();
    labels_ = options.multilabel ? &add_ragged("label", id, *label_offsets_)
                                 : &add_column("label", options.label);
    labels_->hidden = options.matrix != Matrix::kNo;
    add_entries(real, id, false);
    values_->hidden = options.binary;
    qids_ = &add_column("qid", Type::kInt64);
    weights_ = &add_column("weight", real);
  }

 private:
  bool scan_line(const char* line, const char* end) override {
    const char* at = skip_blanks(line);
    const bool may_be_empty = options_.matrix == Matrix::kAnyRows && !lacks_line_end(end);
    if (ends_record(*at) && (*at == '#' || !may_be_empty)) return false;
    if (options_.matrix != Matrix::kNo) {
      read_row(at, end);
      return true;
    }
    const char* token = at;
    at = options_.multilabel ? read_labels(at, at != line) : read_one_label(at);
    const char* weight = *at == ':' ? at + 1 : nullptr;
    if (weight) {
      fill_weights();
      at = read_value(token, weight, *weights_);
    }
    at = skip_blanks(at);
    const bool has_qid = std::memcmp(at, "qid:", 4) == 0;
    if (!options_.multilabel && !has_qid) {
      check_weight(token, weight && token != line && is_id(token, weight - 1), weight);
    }
    if (has_qid) at = read_qid(at + 4);
    read_row(at, end);
    if (weight) weights_->hidden = false;
    if (has_qid) qids_->hidden = false;
    return true;
  }

  [[gnu::always_inline]] void read_row(const char* at, const char* end) {
    const size_t first_entry = ids_->size();
    options_.binary ? read_bare_ids(at) : read_entries(at, end);
    if (options_.features) check_below(*ids_, first_entry, *options_.features, "features");
  }

  static bool is_id(const char* first, const char* end) {
    return std::all_of(first, end, is_digit);
  }

  void check_weight(const char* token, bool may_be_an_entry, bool has_weight) const {
    const IndentedWeights rule = options_.indented_weights;
    if (rule == IndentedWeights::kRefused && may_be_an_entry) {
      throw BadLine{"the line starts with a blank and " + quoted(token_at(token)) +
                    ", so it seems to have no label. For such rows, pass "
                    "fl.Libsvm(multilabel=True). If that is a label and its weight, remove the "
                    "blank."};
    }
    if (rule == IndentedWeights::kOnAllRows && !has_weight) {
      throw BadLine{"found the label " + quoted(token_at(token)) +
                    ", so the earlier lines that start with a blank seem to have none. For such "
                    "rows, pass fl.Libsvm(multilabel=True). If they have weights, give all one."};
    }
  }

  void start_block() override { qids_->hidden = weights_->hidden = true; }

  void finish_block() override {
    if (!qids_->hidden) fill_qids();
    if (!weights_->hidden) fill_weights();
  }

  void fill_qids() {
    while (qids_->size() < rows()) qids_->push(kNoQid);
  }

  void fill_weights() {
    while (weights_->size() < rows()) weights_->push_real(1);
  }

  const char* read_one_label(const char* at) {
    const char* token = at;
    const Parsed parsed = labels_->read_real(at);
    if (parsed == Parsed::kOk && (ends_entry(*at) || *at == ':')) return at;
    if (parsed == Parsed::kTooLarge) fail_too_large({token, at}, *labels_);
    if (parsed == Parsed::kOk && *at == ',') {
      throw BadLine{"expected one label, found " + quoted(token_at(token)) +
                    ". For lists of labels, pass fl.Libsvm(multilabel=True)."};
    }
    fail_expected("a label", token_at(token));
  }

  // A row may have no labels, so "3:1" is its first entry. Only "3,4:1" has a weight.
  const char* read_labels(const char* at, bool indented) {
    const std::string_view token = token_at(at);
    const size_t colon = token.substr(0, token.find('#')).find(':'), first = labels_->size();
    const bool listed = token.find(',') < colon;
    if (indented && options_.binary && !listed && colon == token.npos) {
      throw BadLine{
          "after a blank, " + quoted(token) +
          " may be a label or an id. Start the line with a label, or write the id as id:1."};
    }
    if (listed || colon == token.npos) {
      for (;; ++at) {
        const Parsed parsed = labels_->read_id(at);
        if (parsed == Parsed::kTooLarge) fail_too_large(token, *labels_);
        if (parsed != Parsed::kOk || !(*at == ',' || *at == ':' || ends_entry(*at))) {
          fail_expected("labels such as 1,4,7", token);
        }
        if (*at != ',') break;
      }
    } else if (*at == ':') {
      fail_entry(token);
    }
    if (options_.labels) check_below(*labels_, first, *options_.labels, "labels");
    end_row(*label_offsets_, *labels_);
    return at;
  }

  const char* read_qid(const char* number) {
    const char* at = number;
    int64_t qid;
    if (parse_signed(at, qid) != Parsed::kOk || !ends_entry(*at)) {
      fail_expected("a 64-bit integer after \"qid:\"", token_at(number));
    }
    fill_qids();
    qids_->push(qid);
    return at;
  }

  void read_bare_ids(const char* at) {
    while (!ends_record(*(at = skip_blanks(at)))) {
      const char* token = at;
      const Parsed parsed = ids_->read_id(at);
      if (parsed == Parsed::kTooLarge) fail_too_large({token, at}, *ids_);
      if (parsed != Parsed::kOk || !(*at == ':' || ends_entry(*at))) {
        fail_expected("an id", token_at(token));
      }
      if (*at != ':') continue;
      const char* text = ++at;
      double value;
      if (parse_real(at, value) == Parsed::kNoNumber || !ends_entry(*at)) {
        fail_value(Parsed::kNoNumber, token, text, *values_);
      }
      if (value == 0) {
        throw BadLine{quoted({token, at}) + " would count as 1. Read it without binary=True."};
      }
    }
    end_row(*offsets_, *ids_);
  }

  static void check_below(const Column& column, size_t first, uint64_t count, const char* what) {
    for (size_t i = first; i < column.size(); ++i) {
      const uint64_t id =
          column.item_bytes == 4 ? column.data<uint32_t>()[i] : column.data<uint64_t>()[i];
      if (id >= count) {
        throw BadLine{"the header states " + std::to_string(count) + " " + what +
                      ", counted from 0, but found " + std::to_string(id)};
      }
    }
  }

  void fail_entry(std::string_view token) const override {
    if (std::ranges::all_of(token, is_digit)) {
      throw BadLine{"expected id:value, found " + quoted(token) +
                    ". For ids without values, pass fl.Libsvm(binary=True)."};
    }
    fail_expected("id:value with a whole id of at least 0", token);
  }

  LibsvmOptions options_;
  Column* label_offsets_ = nullptr;
  Column* labels_;
  Column* qids_;
  Column* weights_;
};

class Libffm final : public EntryScanner {
 public:
  Libffm(Type real, Type id) : labels_(add_column("label", real)) { add_entries(real, id, true); }

 private:
  bool scan_line(const char* at, const char* end) override {
    if (ends_record(*(at = skip_blanks(at)))) return false;
    read_entries(read_label(at, labels_), end);
    return true;
  }

  void fail_entry(std::string_view token) const override { fail_expected("field:id:value", token); }

  Column& labels_;
};

class Ipinyou final : public EntryScanner {
 public:
  Ipinyou(Type real, Type id)
      : labels_(add_column("label", real)), prices_(add_column("price", Type::kInt64)) {
    add_entries(real, id, false);
  }

 private:
  bool scan_line(const char* at, const char* end) override {
    if (ends_record(*(at = skip_blanks(at)))) return false;
    const char* token = at = skip_blanks(read_label(at, labels_));
    int64_t price;
    if (parse_signed(at, price) != Parsed::kOk || !ends_entry(*at)) {
      fail_expected("a whole price after the click", token_at(token));
    }
    prices_.push(price);
    read_entries(at, end);
    return true;
  }

  void fail_entry(std::string_view token) const override { fail_expected("id:value", token); }

  Column& labels_;
  Column& prices_;
};

}  // namespace

std::unique_ptr<Scanner> libsvm_scanner(Type real, Type id, LibsvmOptions options) {
  return std::make_unique<Libsvm>(real, id, options);
}

std::unique_ptr<Scanner> libffm_scanner(Type real, Type id) {
  return std::make_unique<Libffm>(real, id);
}

std::unique_ptr<Scanner> ipinyou_scanner(Type real, Type id) {
  return std::make_unique<Ipinyou>(real, id);
}

}  // namespace feedline
