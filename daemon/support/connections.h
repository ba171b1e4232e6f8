// Accepting clients within limits, for HTTP and the control sockets alike.
#pragma once

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>

namespace gpusoak {

/// For a whole request and its response.
constexpr std::chrono::seconds kClientDeadline{5};

template <class Protocol>
class ClientConnection {
 public:
  explicit ClientConnection(typename Protocol::socket socket)
      : socket_(std::move(socket)), deadline_(socket_.get_executor(), kClientDeadline) {}

  typename Protocol::socket& socket() { return socket_; }
  boost::asio::steady_timer& deadline() { return deadline_; }
  void close() {
    boost::system::error_code ignored;
    socket_.close(ignored);
  }

 private:
  typename Protocol::socket socket_;
  boost::asio::steady_timer deadline_;
};

/// At the limit it drops the oldest client, not the newest, so idle connections can't lock anyone out.
template <class Protocol, class Exchange, class Handler>
class Acceptor {
 public:
  Acceptor(boost::asio::io_context& context, const typename Protocol::endpoint& address, size_t limit, Handler handler)
      : acceptor_(context, address), retry_(context), limit_(limit), handler_(std::move(handler)) {}

  typename Protocol::endpoint address() const { return acceptor_.local_endpoint(); }

  void accept() {
    acceptor_.async_accept([this](const boost::system::error_code& error, typename Protocol::socket socket) {
      if (error == boost::asio::error::operation_aborted) return;
      std::erase_if(open_, [](const auto& exchange) { return exchange.expired(); });
      if (!open_.empty() && (error || open_.size() >= limit_)) {
        open_.front().lock()->close();
        open_.pop_front();
      }
      if (!error) {
        serve(std::move(socket));
        return accept();
      }
      // Out of descriptors, most likely.
      retry_.expires_after(std::chrono::milliseconds(10));
      retry_.async_wait([this](const boost::system::error_code& cancelled) {
        if (!cancelled) accept();
      });
    });
  }

 private:
  void serve(typename Protocol::socket socket) {
    const auto exchange = std::make_shared<Exchange>(std::move(socket), handler_);
    exchange->deadline().async_wait([weak = open_.emplace_back(exchange)](const boost::system::error_code&) {
      if (const auto late = weak.lock()) late->close();
    });
    exchange->start();
  }

  typename Protocol::acceptor acceptor_;
  boost::asio::steady_timer retry_;
  size_t limit_;
  Handler handler_;
  std::deque<std::weak_ptr<Exchange>> open_;
};

}  // namespace gpusoak
