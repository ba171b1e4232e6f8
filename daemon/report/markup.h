// HTML, from the fragments in daemon/report/page. Text is escaped on its way into markup, and only Html is left as it
// is.
#pragma once

#include <variant>

#include "daemon/report/renderings.h"

namespace gpusoak {

/// For HTML and XML.
std::string escape(const std::string& text);

struct Html {
  std::string markup = {};

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

struct Field {
  const char* name;
  std::variant<std::string, Html> value;
};

/// The fragment that follows the line `<!-- name -->`, with each {field} filled in.
Html fill(const std::string& name, std::initializer_list<Field> fields = {});
/// A fragment with one field, {text}, for each of the texts.
Html fill_each(const std::string& name, std::span<const std::string> texts);

enum class Updates { never, live };

/// The class by which the style sheet colours it.
const char* class_of(Tone tone);

/// A whole document that loads nothing from elsewhere.
std::string html_document(const std::string& title, const Html& body, Updates updates = Updates::never);
/// The first row is the heading. `style` is the table's class: "cards" turns each row into a card where the page is
/// narrow.
Html html_table(const Rows& rows, const std::string& style = "");
Html html_list(std::span<const std::string> items);
/// Nothing without steps.
Html html_steps(const std::string& id, const std::string& title, std::span<const NextStep> steps);

/// Only a fault of the card is red.
enum class Hue { fault, calm };

/// A table cell that is the darker the higher the failure rate, and empty without trials.
Html heat_cell(const Tally& tally, Hue hue);

}  // namespace gpusoak
