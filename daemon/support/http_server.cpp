#include "daemon/support/http_server.h"

#include <fmt/core.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <sstream>

#include "daemon/support/connections.h"
#include "daemon/support/exit.h"
#include "daemon/support/gzip.h"

namespace gpusoak {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr size_t kMostClients = 256;
constexpr uint32_t kHeaderLimit = 8192;
constexpr size_t kSmallestCompressed = 1024;

bool accepts_gzip(const http::fields& request) {
  for (const auto& [coding, parameters] : http::ext_list(request[http::field::accept_encoding])) {
    if (!boost::beast::iequals(coding, "gzip")) continue;
    // The only parameter is the weight, and one of 0 refuses the coding.
    return parameters.begin() == parameters.end() ||
           parameters.begin()->second.find_first_not_of("0.") != std::string_view::npos;
  }
  return false;
}

}  // namespace

/// One request, one response, and the connection closes.
class HttpExchange : public ClientConnection<Tcp>, public std::enable_shared_from_this<HttpExchange> {
 public:
  HttpExchange(Tcp::socket socket, const HttpServer::Pages& pages)
      : ClientConnection(std::move(socket)), pages_(pages) {
    parser_.header_limit(kHeaderLimit);
  }

  void start() {
    http::async_read_header(socket(), buffer_, parser_, [self = shared_from_this()](const ErrorCode& error, size_t) {
      if (error == http::error::header_limit) return self->refuse(http::status::request_header_fields_too_large);
      if (error == http::error::end_of_stream || !self->socket().is_open()) return;
      if (error) return self->refuse(http::status::bad_request);
      self->answer();
    });
  }

 private:
  void answer() {
    const auto& request = parser_.get();
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      response_.set(http::field::allow, "GET, HEAD");
      return refuse(http::status::method_not_allowed);
    }
    if (!parser_.is_done()) return refuse(http::status::payload_too_large);
    const std::string_view target(request.target().data(), request.target().size());
    pages_(target, [self = shared_from_this()](const std::optional<Page>& page) {
      if (!page) return self->refuse(http::status::not_found);
      self->send(page->is_ok ? http::status::ok : http::status::service_unavailable, *page);
    });
  }

  void refuse(http::status status) {
    send(status, {"text/plain", std::make_shared<std::string>(std::string(http::obsolete_reason(status)) + "\n")});
  }

  void send(http::status status, const Page& page) {
    body_ = page.body;
    if (body_->size() >= kSmallestCompressed && accepts_gzip(parser_.get())) {
      if (page.gzipped_body->empty()) *page.gzipped_body = gzipped(*body_);
      body_ = page.gzipped_body;
      response_.set(http::field::content_encoding, "gzip");
    }
    response_.set(http::field::vary, "Accept-Encoding");
    response_.result(status);
    response_.set(http::field::content_type, page.content_type);
    response_.set("X-Content-Type-Options", "nosniff");
    response_.keep_alive(false);
    response_.content_length(body_->size());
    if (parser_.get().method() != http::verb::head) response_.body() = {body_->data(), body_->size()};
    http::async_write(socket(), response_, [self = shared_from_this()](const ErrorCode&, size_t) {});
  }

  const HttpServer::Pages& pages_;
  boost::beast::flat_buffer buffer_{size_t{2} * kHeaderLimit};
  http::request_parser<http::empty_body> parser_;
  http::response<http::span_body<const char>> response_;
  std::shared_ptr<const std::string> body_;
};

class HttpServer::Listener : public Acceptor<Tcp, HttpExchange, Pages> {
  using Acceptor::Acceptor;
};

HttpServer::HttpServer(EventLoop& loop, const Endpoint& endpoint, Pages pages) {
  try {
    const Tcp::endpoint address(asio::ip::make_address(endpoint.host), endpoint.port);
    listener_ = std::make_unique<Listener>(loop.context(), address, kMostClients, std::move(pages));
  } catch (const boost::system::system_error& error) {
    throw Refusal(ExitCode::inconclusive,
                  fmt::format("can't listen on {}:{}: {}; stop what has the port, or choose another with --listen",
                              endpoint.host, endpoint.port, error.code().message()));
  }
}

HttpServer::~HttpServer() = default;

void HttpServer::start() { listener_->accept(); }

std::string HttpServer::address() const { return (std::ostringstream() << listener_->address()).str(); }

}  // namespace gpusoak
