<?php
/**
 * Plugin Name: Tiendas test gateway
 * Description: Sends the shopper off to pay, as a card's does, or declines her. For tests only.
 */

add_action('plugins_loaded', function () {
    class Tiendas_Test_Gateway extends WC_Payment_Gateway
    {
        public function __construct(string $id)
        {
            $this->id = $this->title = $id;
            $this->enabled = 'yes';
        }

        public function process_payment($order_id)
        {
            $order = wc_get_order($order_id);
            if ($this->id === 'declined') {
                $order->update_status('failed');
                throw new Exception('The card was declined.');
            }
            return ['result' => 'success', 'redirect' => $order->get_checkout_payment_url(true)];
        }
    }

    $ours = [new Tiendas_Test_Gateway('later'), new Tiendas_Test_Gateway('declined')];
    add_filter('woocommerce_payment_gateways', fn ($all) => array_merge($all, $ours));
});
